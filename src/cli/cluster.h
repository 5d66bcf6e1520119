/*
 * tdext cluster: a PE and its nodes on this machine.
 */
#ifndef TD_CLI_CLUSTER_H
#define TD_CLI_CLUSTER_H

/* Takes the arguments from "cluster" on, and returns the exit code. */
extern int td_cluster_run(int argc, char **argv);

#endif
