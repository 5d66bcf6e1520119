/*
 * Checkpoints, and the saved and restored areas of a journal.
 */
#ifndef TD_COMMANDS_JOURNAL_CHECKPOINT_H
#define TD_COMMANDS_JOURNAL_CHECKPOINT_H

/* Registers the service that writes a node's restore point. */
extern void td_checkpoint_init(void);

#endif
