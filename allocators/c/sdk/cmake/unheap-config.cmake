# The targets of find_package(unheap). Every path is relative to this file, so the SDK can be moved.
if(CMAKE_VERSION VERSION_LESS 3.13)
  set(unheap_FOUND FALSE)
  set(unheap_NOT_FOUND_MESSAGE "unheap needs CMake 3.13 or later")
  return()
endif()
if(TARGET unheap::arenas)
  return()
endif()

function(_unheap_add_targets)
  get_filename_component(prefix "${CMAKE_CURRENT_LIST_DIR}/../../.." ABSOLUTE)
  set(system_libraries pthread ${CMAKE_DL_LIBS})

  add_library(unheap::arenas STATIC IMPORTED)
  set_target_properties(unheap::arenas PROPERTIES
    IMPORTED_LOCATION "${prefix}/lib/libunheap_arenas.a"
    INTERFACE_LINK_LIBRARIES "${system_libraries}")

  # For guards in a program that links another malloc statically. See unheap_guard_hooks.h.
  set(wraps aligned_alloc calloc free malloc memalign posix_memalign pvalloc realloc reallocarray valloc)
  list(TRANSFORM wraps PREPEND "LINKER:--wrap=")
  add_library(unheap::guard_wrap INTERFACE IMPORTED)
  set_target_properties(unheap::guard_wrap PROPERTIES
    INTERFACE_COMPILE_DEFINITIONS UNHEAP_GUARD_WRAP
    INTERFACE_LINK_OPTIONS "${wraps}"
    INTERFACE_LINK_LIBRARIES unheap::arenas)

  # The link options keep each library in a program that never names malloc itself.
  foreach(name malloc mimalloc jemalloc)
    set(shared "${prefix}/lib/libunheap_${name}.so")
    add_library(unheap::${name} SHARED IMPORTED)
    set_target_properties(unheap::${name} PROPERTIES
      IMPORTED_LOCATION "${shared}"
      IMPORTED_SONAME libunheap_${name}.so
      INTERFACE_LINK_OPTIONS "LINKER:--push-state,--no-as-needed;${shared};LINKER:--pop-state")
  endforeach()

  add_library(unheap::malloc_static STATIC IMPORTED)
  set_target_properties(unheap::malloc_static PROPERTIES
    IMPORTED_LOCATION "${prefix}/lib/libunheap_malloc.a"
    INTERFACE_LINK_OPTIONS "LINKER:--undefined=unheap_static_malloc"
    INTERFACE_LINK_LIBRARIES "${system_libraries}")

  add_library(unheap::record INTERFACE IMPORTED)
  set_target_properties(unheap::record PROPERTIES
    INTERFACE_COMPILE_DEFINITIONS UNHEAP_ENABLE
    INTERFACE_LINK_LIBRARIES "${CMAKE_DL_LIBS}")

  add_library(unheap::plugin INTERFACE IMPORTED)

  set_target_properties(unheap::arenas unheap::malloc unheap::malloc_static unheap::record unheap::plugin
    PROPERTIES INTERFACE_INCLUDE_DIRECTORIES "${prefix}/include")
endfunction()
_unheap_add_targets()
