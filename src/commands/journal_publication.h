/*
 * Keeping journals out of publications.
 */
#ifndef TD_COMMANDS_JOURNAL_PUBLICATION_H
#define TD_COMMANDS_JOURNAL_PUBLICATION_H

#include "nodes/nodes.h"

extern void td_journal_publication_init(void);

/* Raises an error if the statement, which may be any, adds a journal to a publication. */
extern void td_journal_check_publication(const Node *statement);

#endif
