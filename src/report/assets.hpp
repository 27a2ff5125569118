// The files of src/report/page, which cmake/EmbedPage.cmake compiles in.
#pragma once

namespace assay::report {

const char* page_style();
const char* page_script();

}  // namespace assay::report
