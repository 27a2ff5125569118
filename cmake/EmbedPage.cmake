# Compiles the style and the script of the HTML page into a target. The generated source defines src/report/assets.hpp.
# The script's modules become one: their imports are dropped, so top-level names must differ, and main.js comes last.
function(assay_embed_page target)
  set(root "${PROJECT_SOURCE_DIR}/src/report/page")
  file(GLOB_RECURSE modules CONFIGURE_DEPENDS "${root}/*.js")
  list(REMOVE_ITEM modules "${root}/main.js")
  list(APPEND modules "${root}/main.js")
  set(sheets "${root}/figures.css" "${root}/page.css")
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${modules} ${sheets})
  set(script "")
  foreach(module IN LISTS modules)
    file(READ "${module}" text)
    string(REGEX REPLACE "\nimport [^;]*;" "" text "\n${text}")
    string(APPEND script "${text}")
  endforeach()
  set(style "")
  foreach(sheet IN LISTS sheets)
    file(READ "${sheet}" text)
    string(APPEND style "${text}")
  endforeach()

  set(source "${PROJECT_BINARY_DIR}/generated/page_assets.cpp")
  file(WRITE "${source}.new"
    "#include \"report/assets.hpp\"\n"
    "const char* assay::report::page_style() { return R\"embedded(${style})embedded\"; }\n"
    "const char* assay::report::page_script() { return R\"embedded(${script})embedded\"; }\n")
  assay_add_generated(${target} "${source}")
endfunction()
