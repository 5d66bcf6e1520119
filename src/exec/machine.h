/*
 * How much memory the server has to work with.
 */
#ifndef TD_EXEC_MACHINE_H
#define TD_EXEC_MACHINE_H

/* The physical memory, or the least limit of the control groups that hold this process. */
extern size_t td_machine_memory(void);

#endif
