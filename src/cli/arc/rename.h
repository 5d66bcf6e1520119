/*
 * Giving archived objects the names that COPY asks for.
 */
#ifndef TD_CLI_ARC_RENAME_H
#define TD_CLI_ARC_RENAME_H

#include "src/cli/arc/contents.h"

/*
 * Renames the chosen objects, also in each definition, after their items.  `present` is what the
 * server has.  Drops the triggers of a table that is copied apart from its database.
 */
extern void td_rename_contents(TdContents *contents, const TdObjects *present);

#endif
