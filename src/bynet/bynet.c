/*
 * Sets up the BYNET.
 */
#include "postgres.h"

#include "utils/guc.h"

#include "src/bynet/admission.h"
#include "src/bynet/bynet.h"
#include "src/bynet/hello.h"
#include "src/bynet/stream.h"
#include "src/bynet/link_state.h"

void
td_bynet_init(void)
{
	DefineCustomIntVariable(
		"tdext.node_timeout", "How long a node may show no sign of life before it counts as dead.",
		"A node that is busy or waits for a lock still shows it.", &td_link_timeout_ms, 5000, 100,
		3600 * 1000, PGC_SUSET, GUC_UNIT_MS, NULL, NULL, NULL);
	td_admission_init();
	td_link_init();
	td_stream_init();
	td_wait_init();
	td_hello_init();
}
