include(CMakePackageConfigHelpers)

set(losskit_package_dir "${CMAKE_INSTALL_LIBDIR}/cmake/losskit")

if(SKBUILD)
  # The wheel lies beside torch's, wherever that was during the build.
  set_target_properties(losskit PROPERTIES
    INSTALL_RPATH "$ORIGIN/../../torch/lib" INSTALL_RPATH_USE_LINK_PATH OFF)
endif()

install(TARGETS losskit EXPORT losskitTargets)
install(DIRECTORY include/losskit TYPE INCLUDE)
# What losskit_add_losses compiles a user's formula with. These headers are no public interface.
set(losskit_templates_dir "${CMAKE_INSTALL_INCLUDEDIR}/losskit/templates")
install(DIRECTORY src/formula src/kernels src/ops DESTINATION "${losskit_templates_dir}"
        FILES_MATCHING PATTERN "*.h")
install(EXPORT losskitTargets NAMESPACE losskit:: DESTINATION "${losskit_package_dir}")

configure_package_config_file(cmake/losskitConfig.cmake.in losskitConfig.cmake
                              INSTALL_DESTINATION "${losskit_package_dir}"
                              PATH_VARS losskit_templates_dir)
write_basic_package_version_file(losskitConfigVersion.cmake COMPATIBILITY SameMajorVersion)
install(FILES cmake/LosskitLosses.cmake cmake/LosskitTorch.cmake
              "${PROJECT_BINARY_DIR}/losskitConfig.cmake"
              "${PROJECT_BINARY_DIR}/losskitConfigVersion.cmake"
        DESTINATION "${losskit_package_dir}")
