# The Python package. A wheel holds the whole installation within it. In any other build it is
# assembled from links, so that PYTHONPATH=build/python imports the working tree.
set(package "${PROJECT_BINARY_DIR}/python/losskit")
configure_file(_build.py.in "${package}/_build.py" @ONLY)

if(SKBUILD)
  install(FILES "${package}/_build.py" DESTINATION .)
  return()
endif()

file(GLOB entries CONFIGURE_DEPENDS RELATIVE "${CMAKE_CURRENT_SOURCE_DIR}/losskit" losskit/*)
list(REMOVE_ITEM entries __pycache__)
foreach(entry IN LISTS entries)
  file(CREATE_LINK "${CMAKE_CURRENT_SOURCE_DIR}/losskit/${entry}" "${package}/${entry}" SYMBOLIC)
endforeach()
file(CREATE_LINK "${CMAKE_CURRENT_SOURCE_DIR}/losskit_cli" "${package}_cli" SYMBOLIC)
file(MAKE_DIRECTORY "${package}/lib")
set(library "${CMAKE_SHARED_LIBRARY_PREFIX}losskit${CMAKE_SHARED_LIBRARY_SUFFIX}")
file(CREATE_LINK "${PROJECT_BINARY_DIR}/${library}" "${package}/lib/${library}" SYMBOLIC)
