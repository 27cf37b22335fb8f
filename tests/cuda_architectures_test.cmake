# Run with cmake -P.
include("${CMAKE_CURRENT_LIST_DIR}/../cmake/CudaArchitectures.cmake")

function(expect text wanted)
  losskit_cuda_architectures(actual "${text}")
  if(NOT actual STREQUAL wanted)
    message(SEND_ERROR "'${text}' gives '${actual}', not '${wanted}'")
  endif()
endfunction()

expect("8.0 8.6;9.0a+PTX" "80-real;86-real;90a-real;90a-virtual")
expect("9.0\n9.0\n" "90-real")  # as nvidia-smi lists two cards
expect("Ampere 12.0" "80-real;86-real;86-virtual;120-real")
