# Builds kernels once per instruction set, for the library and for its users' own losses.

# Sets `result` to the objects of the remaining arguments, built with the target `settings`.
# They are optimised in every type of build: an inline function that is left out of line could be
# shared with code that must run on any processor.
function(losskit_add_simd_objects name result settings)
  set(instruction_sets baseline)
  if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
    list(APPEND instruction_sets avx2 avx512)
  endif()
  set(flags_baseline "")
  set(flags_avx2 -mavx2 -mfma -mf16c)
  set(flags_avx512 -mavx512f -mavx512dq -mavx512bw -mavx512vl -mfma -mf16c)
  set(objects "")
  foreach(isa IN LISTS instruction_sets)
    add_library(${name}_${isa} OBJECT ${ARGN})
    target_link_libraries(${name}_${isa} PRIVATE ${settings})
    target_compile_definitions(${name}_${isa} PRIVATE LOSSKIT_ISA=${isa})
    target_compile_options(${name}_${isa} PRIVATE ${flags_${isa}}
      -O2 -ffp-contract=fast -fno-math-errno -fno-trapping-math -fno-tree-slp-vectorize
      # Keeps the parts of a Bundle in registers.
      $<$<CXX_COMPILER_ID:GNU>:--param=sra-max-scalarization-size-Ospeed=4096>)
    set_target_properties(${name}_${isa} PROPERTIES
      POSITION_INDEPENDENT_CODE ON CXX_VISIBILITY_PRESET hidden)
    list(APPEND objects $<TARGET_OBJECTS:${name}_${isa}>)
  endforeach()
  set(${result} ${objects} PARENT_SCOPE)
endfunction()

# A program that reaches a shared library's ops only by name would otherwise drop it when linking.
function(losskit_keep_linked target name)
  get_target_property(type ${target} TYPE)
  if(type STREQUAL "SHARED_LIBRARY" AND CMAKE_SYSTEM_NAME STREQUAL "Linux")
    target_link_options(${target} INTERFACE
      "LINKER:--push-state,--no-as-needed,$<TARGET_FILE:${name}>,--pop-state")
  endif()
endfunction()

# losskit_add_losses(<target> <header>...)
# Builds into a program or a shared library the losses that the headers register with
# LOSSKIT_REGISTER_LOSS, and links it to losskit.
function(losskit_add_losses target)
  set(includes "")
  foreach(header IN LISTS ARGN)
    cmake_path(ABSOLUTE_PATH header)
    string(APPEND includes "#include \"${header}\"\n")
  endforeach()
  set(name ${target}_losses)
  set(source "${CMAKE_CURRENT_BINARY_DIR}/${name}.cpp")
  file(GENERATE OUTPUT "${source}" CONTENT "${includes}")

  get_target_property(templates losskit::losskit LOSSKIT_TEMPLATES)
  add_library(${name}_settings INTERFACE)
  target_include_directories(${name}_settings INTERFACE
    "${templates}" $<TARGET_PROPERTY:${target},INCLUDE_DIRECTORIES>)
  target_link_libraries(${name}_settings INTERFACE losskit::losskit)

  add_library(${name} OBJECT "${source}")
  target_link_libraries(${name} PRIVATE ${name}_settings)
  target_compile_definitions(${name} PRIVATE LOSSKIT_REGISTERS_OPS)
  set_target_properties(${name} PROPERTIES POSITION_INDEPENDENT_CODE ON)
  losskit_add_simd_objects(${name} kernels ${name}_settings "${source}")

  target_sources(${target} PRIVATE $<TARGET_OBJECTS:${name}> ${kernels})
  set_property(TARGET ${target} APPEND PROPERTY LINK_LIBRARIES losskit::losskit)
  losskit_keep_linked(${target} ${target})
endfunction()
