# Makes a test of each C++ block in the README and docs/, and sets docs_test to their file.
file(GLOB pages CONFIGURE_DEPENDS "${PROJECT_SOURCE_DIR}/README.md" "${PROJECT_SOURCE_DIR}/docs/*.md")
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${pages})

set(source "#include \"support/docs.h\"\n")
set(number 0)
foreach(page IN LISTS pages)
  file(READ "${page}" text)
  while(text MATCHES "```cpp\n([^`]*)```(.*)")
    set(text "${CMAKE_MATCH_2}")
    string(REGEX REPLACE "#include [^\n]*" "" block "${CMAKE_MATCH_1}")
    math(EXPR number "${number} + 1")
    string(APPEND source "TEST_F(Docs, Block${number}) {\nEXPECT_NO_THROW(([&] {\n${block}}()));\n}\n")
  endwhile()
endforeach()

set(docs_test "${CMAKE_CURRENT_BINARY_DIR}/docs_test.cpp")
file(GENERATE OUTPUT "${docs_test}" CONTENT "${source}")
set_source_files_properties("${docs_test}" PROPERTIES COMPILE_OPTIONS -Wno-unused)
