/*
 * Registration of the session module.
 */
#include "postgres.h"

#include "src/session/session.h"

void
td_session_init(void)
{
}
