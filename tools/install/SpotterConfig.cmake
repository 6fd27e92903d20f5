# find_package(Spotter) defines these targets:
#
#   Spotter::spotter   for a C++ program that uses environments
#   Spotter::service   for a service in C++
#   Spotter::c         the C API, which brings no Protobuf or C++ runtime into the program

# Defines `target` with the flags in the pkg-config file of `package`. The file is read directly,
# because pkg-config may be missing, and cannot quote a path that has a space.
function(_spotter_add_target target package)
  # Links are resolved first, because CMake may have reached /usr/lib through /lib.
  get_filename_component(prefix "${CMAKE_CURRENT_LIST_DIR}" REALPATH)
  get_filename_component(prefix "${prefix}/../../.." ABSOLUTE)
  add_library(${target} SHARED IMPORTED)
  set_target_properties(${target} PROPERTIES
    IMPORTED_LOCATION "${prefix}/lib/lib${package}.so"
    IMPORTED_SONAME "lib${package}.so")

  file(STRINGS "${prefix}/lib/pkgconfig/${package}.pc" lines REGEX "^(Cflags|Libs):")
  string(REPLACE " " ";" flags "${lines}")
  foreach(flag IN LISTS flags)
    if(flag MATCHES "{prefix}/(include.*)")
      set_property(TARGET ${target} APPEND PROPERTY
        INTERFACE_INCLUDE_DIRECTORIES "${prefix}/${CMAKE_MATCH_1}")
    elseif(flag MATCHES "^-D(.+)")
      set_property(TARGET ${target} APPEND PROPERTY INTERFACE_COMPILE_DEFINITIONS "${CMAKE_MATCH_1}")
    elseif(flag MATCHES "^-l(spotter.*)")
      set_property(TARGET ${target} APPEND PROPERTY
        INTERFACE_LINK_LIBRARIES "${prefix}/lib/lib${CMAKE_MATCH_1}.so")
    elseif(flag MATCHES "^-l(.+)")
      set_property(TARGET ${target} APPEND PROPERTY
        INTERFACE_LINK_LIBRARIES "${prefix}/lib/spotter/lib${CMAKE_MATCH_1}.so")
    elseif(flag STREQUAL "-pthread")
      set_property(TARGET ${target} APPEND PROPERTY INTERFACE_LINK_LIBRARIES -pthread)
    endif()
  endforeach()
endfunction()

if(NOT TARGET Spotter::c)
  _spotter_add_target(Spotter::spotter spotter)
  _spotter_add_target(Spotter::service spotter_service)
  _spotter_add_target(Spotter::c spotter_c)
  set_property(TARGET Spotter::spotter Spotter::service PROPERTY INTERFACE_COMPILE_FEATURES cxx_std_20)
endif()
