# Sets `result` to "" if `nvcc` has the major version of CUDA that torch's `library` links to, and
# else to what is wrong. The kernels take torch's streams and memory, which two major versions of the
# runtime cannot share.
function(losskit_compare_cuda_versions result nvcc library)
  execute_process(COMMAND "${nvcc}" --version OUTPUT_VARIABLE banner)
  string(REGEX MATCH "release ([0-9]+)" ignored "${banner}")
  set(ours "${CMAKE_MATCH_1}")
  file(STRINGS "${library}" runtime REGEX "^libcudart[-0-9a-f]*\\.so\\.[0-9]+" LIMIT_COUNT 1)
  string(REGEX MATCH "\\.so\\.([0-9]+)" ignored "${runtime}")
  set(torchs "${CMAKE_MATCH_1}")
  set(problem "")
  if(runtime AND NOT ours STREQUAL torchs)
    string(CONCAT problem "${nvcc} is of CUDA ${ours}, and torch was built with CUDA ${torchs}; "
                          "put an nvcc of CUDA ${torchs} on the PATH, or set CUDACXX")
  endif()
  set(${result} "${problem}" PARENT_SCOPE)
endfunction()
