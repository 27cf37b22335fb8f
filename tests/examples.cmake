# Runs the examples as a user would.
set(example_data "${PROJECT_SOURCE_DIR}/examples/data")
set(demo_model "${CMAKE_CURRENT_BINARY_DIR}/thyroid.pt")

add_test(NAME demo COMMAND demo "${example_data}/new_thyroid.csv" "${demo_model}")
set_tests_properties(demo PROPERTIES FIXTURES_SETUP demo_model)

add_test(NAME serve COMMAND serve "${demo_model}" 139 16.4 3.8 1.1 -0.2)
set_tests_properties(serve PROPERTIES FIXTURES_REQUIRED demo_model PASS_REGULAR_EXPRESSION "^Hyper ")

add_test(NAME reproduce COMMAND reproduce "${example_data}")
add_test(NAME reproduce_all_refuses_missing_sets COMMAND reproduce --all "${example_data}")
set_tests_properties(reproduce_all_refuses_missing_sets PROPERTIES
  PASS_REGULAR_EXPRESSION "missing: [^\n]*vowel.csv" FAIL_REGULAR_EXPRESSION "judged")

set(prefix "${CMAKE_CURRENT_BINARY_DIR}/installed")
add_test(NAME install COMMAND "${CMAKE_COMMAND}" --install "${PROJECT_BINARY_DIR}" --prefix "${prefix}")
set_tests_properties(install PROPERTIES FIXTURES_SETUP installed)

function(losskit_add_consumer_test name example)
  add_test(NAME ${name} COMMAND "${CMAKE_CTEST_COMMAND}"
    --build-and-test "${PROJECT_SOURCE_DIR}/examples/${example}" "${CMAKE_CURRENT_BINARY_DIR}/${name}"
    --build-generator "${CMAKE_GENERATOR}" --build-noclean
    --build-options "-DCMAKE_CXX_COMPILER=${CMAKE_CXX_COMPILER}" ${ARGN}
    --test-command ${example})
  set_tests_properties(${name} PROPERTIES ENVIRONMENT CMAKE_BUILD_PARALLEL_LEVEL=2)
endfunction()

losskit_add_consumer_test(consumer_find_package consumer "-DCMAKE_PREFIX_PATH=${prefix}"
                          "-DLOSSKIT_TORCH_ROOT=${losskit_torch_root}")
losskit_add_consumer_test(custom_loss custom_loss "-DCMAKE_PREFIX_PATH=${prefix}"
                          "-DLOSSKIT_TORCH_ROOT=${losskit_torch_root}")
set_tests_properties(consumer_find_package custom_loss PROPERTIES FIXTURES_REQUIRED installed)
set_tests_properties(custom_loss PROPERTIES FIXTURES_SETUP custom_loss)

# As a subproject. Only the consumer's own file is compiled: the library would take minutes again.
set(consumer_object main.o)
if(CMAKE_GENERATOR MATCHES "Ninja")
  set(consumer_object CMakeFiles/consumer.dir/main.cpp.o)
endif()
add_test(NAME consumer_add_subdirectory COMMAND "${CMAKE_CTEST_COMMAND}"
  --build-and-test "${PROJECT_SOURCE_DIR}/examples/consumer" "${CMAKE_CURRENT_BINARY_DIR}/subproject"
  --build-generator "${CMAKE_GENERATOR}" --build-noclean --build-target ${consumer_object}
  --build-options "-DCMAKE_CXX_COMPILER=${CMAKE_CXX_COMPILER}" "-DLOSSKIT_SOURCE=${PROJECT_SOURCE_DIR}"
                  "-DLOSSKIT_TORCH_ROOT=${losskit_torch_root}")
