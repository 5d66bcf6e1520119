# A random history rolls to each checkpoint, and reaches a subscriber, on three nodes.
use strict;
use warnings;

use Tdext::Cluster qw(start_cluster);
use Tdext::History qw(@HISTORY_CONF check_history);
use Test::More;

check_history(start_cluster('pe', 3, allows_streaming => 'logical', conf => [ @HISTORY_CONF, 'wal_level = logical', 'max_wal_senders = 10' ]));

done_testing();
