# The Python tests need a Python whose torch is the one that the library is built with.
if(NOT losskit_python)
  message(STATUS "losskit: no Python imports this torch, so the Python tests are skipped")
  add_test(NAME python COMMAND "${CMAKE_COMMAND}" -E true)
  set_tests_properties(python PROPERTIES DISABLED ON)
  return()
endif()

# What that Python lacks goes into the build folder, not into the user's environment.
set(python_packages "${CMAKE_CURRENT_BINARY_DIR}/python-packages")
foreach(package pytest numpy)
  execute_process(
    COMMAND "${CMAKE_COMMAND}" -E env "PYTHONPATH=${python_packages}:$ENV{PYTHONPATH}" "${losskit_python}" -c "import ${package}"
    RESULT_VARIABLE missing OUTPUT_QUIET ERROR_QUIET)
  if(missing)
    execute_process(
      COMMAND "${losskit_python}" -m pip install --quiet --target "${python_packages}" ${package}
      COMMAND_ERROR_IS_FATAL ANY)
  endif()
endforeach()

add_executable(run_script python/run_script.cpp)
target_link_libraries(run_script PRIVATE losskit::losskit)

add_library(every_operation SHARED)
losskit_add_losses(every_operation python/every_operation.h)

add_test(NAME python COMMAND "${losskit_python}" -m pytest -q -p no:cacheprovider tests/python
         WORKING_DIRECTORY "${PROJECT_SOURCE_DIR}")
set_tests_properties(python PROPERTIES FIXTURES_REQUIRED "demo_model;custom_loss" ENVIRONMENT
  "PYTHONPATH=${PROJECT_BINARY_DIR}/python:${python_packages}:$ENV{PYTHONPATH};LOSSKIT_BUILD=${PROJECT_BINARY_DIR}")
