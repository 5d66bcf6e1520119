/*
 * Entry points of the BYNET.
 */
#ifndef TD_BYNET_BYNET_H
#define TD_BYNET_BYNET_H

/*
 * Registers settings, services and callbacks; called once, when the server preloads the library.
 * Its transaction callback runs after those of modules that are set up later.
 */
extern void td_bynet_init(void);

#endif
