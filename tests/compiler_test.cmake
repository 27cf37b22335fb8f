# An old compiler is refused when configuring, by name.
function(check id version wanted)
  execute_process(
    COMMAND "${CMAKE_COMMAND}" -DCMAKE_CXX_COMPILER=c++ -DCMAKE_CXX_COMPILER_ID=${id}
            -DCMAKE_CXX_COMPILER_VERSION=${version}
            -P "${CMAKE_CURRENT_LIST_DIR}/../cmake/CheckCompiler.cmake"
    ERROR_VARIABLE message)
  if(NOT message MATCHES "${wanted}")
    message(FATAL_ERROR "${id} ${version} gave '${message}', not '${wanted}'")
  endif()
endfunction()

check(GNU 11.4.0 "GNU 11.4.0.*version 12")
check(Clang 14.0.6 "Clang 14.0.6.*version 16")
check(GNU 12.2.0 "^$")
check(IntelLLVM 2025.0 "^$")
