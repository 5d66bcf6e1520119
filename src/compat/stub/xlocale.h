/*
 * Servers built against a glibc older than 2.26 include this header, which later releases folded
 * into locale.h.  It is searched last, so a real one wins.
 */
#include <locale.h>
