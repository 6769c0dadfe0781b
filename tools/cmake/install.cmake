# The install rules, which make a prefix that can be moved, and CPack's settings.
include(CMakePackageConfigHelpers)
include(GNUInstallDirs)

# Not the library folder of one architecture, where a cross build would not look.
set(package_folder lib/cmake/Ingot)
set(generated "${PROJECT_BINARY_DIR}/package_files")
configure_package_config_file("${CMAKE_CURRENT_LIST_DIR}/IngotConfig.cmake.in" "${generated}/IngotConfig.cmake"
                              INSTALL_DESTINATION ${package_folder} PATH_VARS CMAKE_INSTALL_BINDIR)
write_basic_package_version_file("${generated}/IngotConfigVersion.cmake" COMPATIBILITY SameMajorVersion
                                 ARCH_INDEPENDENT)

set_target_properties(ingot_cli PROPERTIES INSTALL_RPATH_USE_LINK_PATH ON)
install(TARGETS ingot_cli)
if(ingot_for_linux)
  set_target_properties(ingot_library PROPERTIES INSTALL_RPATH_USE_LINK_PATH ON)
  install(TARGETS ingot_emulator_shared LIBRARY DESTINATION lib)
  # A wheel would hold a link as a second copy.
  if(SKBUILD)
    set(links NAMELINK_SKIP)
  endif()
  install(TARGETS ingot_library LIBRARY DESTINATION lib ${links})
  install(DIRECTORY frontend/cpp/eager/include/ingot DESTINATION include)
  install(FILES "${PROJECT_BINARY_DIR}/include/ingot/functions.h" DESTINATION include/ingot)
endif()
if(TARGET ingot_capture)
  install(TARGETS ingot_capture RUNTIME DESTINATION bin)
endif()
install(FILES "${generated}/IngotConfig.cmake" "${generated}/IngotConfigVersion.cmake" tools/cmake/add_model.cmake
              runtime/target.cmake DESTINATION ${package_folder})
install(FILES frontend/language/json/graph.schema.json DESTINATION "${CMAKE_INSTALL_DATADIR}/ingot")
if(SKBUILD)
  return()
endif()
install(FILES README.md CHANGELOG.md DESTINATION "${CMAKE_INSTALL_DATAROOTDIR}/doc/ingot")
install(DIRECTORY docs DESTINATION "${CMAKE_INSTALL_DATAROOTDIR}/doc/ingot")

if(NOT PROJECT_IS_TOP_LEVEL)
  return()
endif()

set(CPACK_GENERATOR TGZ)
find_program(INGOT_DPKG_SHLIBDEPS dpkg-shlibdeps)
if(INGOT_DPKG_SHLIBDEPS)
  list(APPEND CPACK_GENERATOR DEB)
endif()
set(CPACK_PACKAGE_NAME ingot)
set(CPACK_PACKAGE_FILE_NAME "ingot-${PROJECT_VERSION}-${CMAKE_SYSTEM_NAME}-${CMAKE_SYSTEM_PROCESSOR}")
set(CPACK_PACKAGE_CONTACT "The Ingot maintainers")
set(CPACK_PACKAGE_DESCRIPTION
    "Ingot turns an ONNX, text or JSON graph into a C header and a library\nthat need only libc, libm and pthreads.")
set(CPACK_STRIP_FILES ON)
set(CPACK_SOURCE_GENERATOR TGZ)
set(CPACK_SOURCE_IGNORE_FILES "/[.]git/" "^${PROJECT_SOURCE_DIR}/build[^/]*/" "/__pycache__/" "/[.][a-z]+_cache/")
set(CPACK_VERBATIM_VARIABLES ON)

set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION devel)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
# Ingot runs a C++ compiler and ar.
set(CPACK_DEBIAN_PACKAGE_DEPENDS "g++ | clang, binutils")
if(TARGET ingot_capture)
  string(APPEND CPACK_DEBIAN_PACKAGE_DEPENDS ", libclang-common-19-dev") # Clang's own headers.
endif()
set(CPACK_DEBIAN_PACKAGE_SUGGESTS "cmake (>= 3.22)")
include(CPack)
