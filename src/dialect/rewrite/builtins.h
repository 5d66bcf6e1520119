/*
 * Which names are built-in functions.  The grammar asks, so nothing here reads the catalog.
 */
#ifndef TD_DIALECT_REWRITE_BUILTINS_H
#define TD_DIALECT_REWRITE_BUILTINS_H

extern bool td_builtin_exists(const char *name);

/* Whether x.name() is a method of x, rather than a function in database x. */
extern bool td_builtin_is_method(const char *name);

#endif
