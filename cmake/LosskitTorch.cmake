# Finds LibTorch, for the build and for the installed package alike.
#
# find_package(Torch) is avoided because on a CUDA build it demands a CUDA toolkit, even for CPU
# work. A project that has called it already is served by its own `torch` target.

# Sets `result` to the first directory with LibTorch's include/ and lib/ among those that the user
# has named, then those in the remaining arguments.
function(losskit_locate_torch result)
  foreach(named IN ITEMS ${LOSSKIT_TORCH_ROOT} $ENV{LOSSKIT_TORCH_ROOT})
    if(NOT EXISTS "${named}/include/ATen/ATen.h")
      message(FATAL_ERROR "LOSSKIT_TORCH_ROOT is ${named}, which has no include/ATen.")
    endif()
  endforeach()
  cmake_path(CONVERT "$ENV{CMAKE_PREFIX_PATH}" TO_CMAKE_PATH_LIST environment_prefixes)
  foreach(hint IN ITEMS ${LOSSKIT_TORCH_ROOT} $ENV{LOSSKIT_TORCH_ROOT} ${Torch_DIR} $ENV{Torch_DIR}
                        ${Torch_ROOT} $ENV{Torch_ROOT} ${CMAKE_PREFIX_PATH} ${environment_prefixes}
                        ${ARGN})
    # A hint is the root, torch.utils.cmake_prefix_path, or the folder of TorchConfig.cmake.
    string(REGEX REPLACE "/share/cmake(/Torch)?/?$" "" root "${hint}")
    if(EXISTS "${root}/include/ATen/ATen.h")
      get_filename_component(root "${root}" ABSOLUTE)
      set(${result} "${root}" PARENT_SCOPE)
      return()
    endif()
  endforeach()
  set(${result} "" PARENT_SCOPE)
endfunction()

# Defines losskit::torch from `root`, or from the `torch` target if there is one.
# Sets LOSSKIT_TORCH_VERSION.
function(losskit_import_torch root)
  if(TARGET torch)
    get_target_property(includes torch INTERFACE_INCLUDE_DIRECTORIES)
    set(libraries torch)
  else()
    set(includes "${root}/include" "${root}/include/torch/csrc/api/include")
    set(libraries "")
    foreach(name torch_cpu c10)
      set(library "${root}/lib/${CMAKE_SHARED_LIBRARY_PREFIX}${name}${CMAKE_SHARED_LIBRARY_SUFFIX}")
      if(NOT EXISTS "${library}")
        message(FATAL_ERROR "The LibTorch in ${root} lacks ${library}.")
      endif()
      list(APPEND libraries "${library}")
    endforeach()
  endif()

  set(version "unknown")
  foreach(directory IN LISTS includes)
    foreach(header torch/headeronly/version.h torch/version.h)
      if(version STREQUAL "unknown" AND EXISTS "${directory}/${header}")
        file(READ "${directory}/${header}" text)
        if(text MATCHES "_MAJOR ([0-9]+).*TORCH_VERSION_MINOR ([0-9]+)")
          set(version "${CMAKE_MATCH_1}.${CMAKE_MATCH_2}")
        endif()
      endif()
    endforeach()
  endforeach()
  set(LOSSKIT_TORCH_VERSION "${version}" PARENT_SCOPE)

  if(NOT TARGET losskit::torch)
    add_library(losskit::torch INTERFACE IMPORTED GLOBAL)
    target_include_directories(losskit::torch INTERFACE ${includes})
    target_link_libraries(losskit::torch INTERFACE ${libraries})
    # LibTorch finds its own dependencies at run time. The linker's search for them can fail, or
    # find an older copy of the C++ library.
    if(CMAKE_SYSTEM_NAME STREQUAL "Linux")
      target_link_options(losskit::torch INTERFACE "LINKER:--allow-shlib-undefined")
    endif()
  endif()
endfunction()
