# A random history rolls to each checkpoint, and reaches a subscriber, on one instance.
use strict;
use warnings;

use Tdext::History qw(@HISTORY_CONF check_history);
use Tdext::Server qw(start_server);
use Test::More;

check_history(start_server('one', allows_streaming => 'logical', conf => \@HISTORY_CONF));

done_testing();
