# A client that speaks the wire protocol itself, so that tests choose every message and packet.
package Tdext::Client;

use strict;
use warnings;

use Carp qw(croak);
use Exporter qw(import);
use IO::Select;
use IO::Socket::UNIX;
use PostgreSQL::Test::Utils;
use Time::HiRes qw(usleep);

our @EXPORT_OK = qw(message query parse bind_values describe execute sync await);

my $PROTOCOL_3 = 196_608;
my $CANCEL_REQUEST = 80_877_102;

sub message
{
	my ($type, $body) = @_;
	return $type . pack('N', 4 + length($body // q{})) . ($body // q{});
}

sub query { my ($text) = @_; return message('Q', "$text\0"); }
sub describe { my ($kind, $name) = @_; return message('D', pack 'aZ*', $kind, $name); }
sub execute { my ($limit) = @_; return message('E', pack 'Z*N', q{}, $limit // 0); }
sub sync { return message('S'); }

sub parse
{
	my ($name, $text, @types) = @_;
	return message('P', pack 'Z*Z*n/N*', $name, $text, @types);
}

sub bind_values
{
	my ($name, @values) = @_;
	return message('B', pack 'Z*Z*nn(N/a*)' . @values . 'n', q{}, $name, 0, scalar @values, @values, 0);
}

sub _connect
{
	my ($node) = @_;
	return IO::Socket::UNIX->new(Peer => $node->host . '/.s.PGSQL.' . $node->port) // croak $!;
}

# Connects to the postgres database; the settings go in the startup packet.
sub new
{
	my ($class, $node, %settings) = @_;
	my $self = bless { node => $node, socket => _connect($node) }, $class;
	my $body = pack 'N(Z*)*', $PROTOCOL_3, (user => scalar getpwuid $>, database => 'postgres', %settings), q{};

	$self->send_bytes(pack('N', 4 + length $body), $body);
	$self->until_ready;
	return $self;
}

sub pid { my ($self) = @_; return $self->{pid}; }

sub send_bytes
{
	my ($self, @bytes) = @_;
	$self->{socket}->print(join q{}, @bytes) or croak $!;
	return $self;
}

sub _read
{
	my ($self, $count) = @_;
	my $bytes = q{};

	while (length $bytes < $count)
	{
		IO::Select->new($self->{socket})->can_read($PostgreSQL::Test::Utils::timeout_default)
		  or croak 'the server did not answer';
		sysread $self->{socket}, $bytes, $count - length $bytes, length $bytes or return;
	}
	return $bytes;
}

sub _row
{
	my ($body) = @_;
	my @values;

	substr $body, 0, 2, q{};
	while (length $body)
	{
		my $length = unpack 'l>', substr $body, 0, 4, q{};
		push @values, $length < 0 ? 'NULL' : substr $body, 0, $length, q{};
	}
	return join q{,}, @values;
}

# The next message in short form, such as "C:INSERT 0 1"; "EOF" once the server has hung up.
sub receive
{
	my ($self) = @_;
	my ($type, $length) = unpack 'aN', $self->_read(5) // return 'EOF';
	my $body = $self->_read($length - 4);
	my %summary = (
		C => sub { unpack 'Z*', $body },
		Z => sub { $body },
		D => sub { _row($body) },
		t => sub { join q{,}, unpack 'n/N', $body },
		A => sub { (unpack 'NZ*', $body)[1] },);

	if ($type eq 'T')
	{
		my @fields = unpack 'n/(Z* x6 N x8)', $body;
		return 'T:' . join q{,}, @fields[ grep { $_ % 2 } 0 .. $#fields ];
	}
	if ($type eq 'E')
	{
		$self->{error} = { map { unpack 'aa*', $_ } split /\0/, $body };
		return "E:$self->{error}{C}";
	}
	@{$self}{qw(pid key)} = unpack 'Na*', $body if $type eq 'K';
	return $self->receive if $type =~ /[SNKR]/;
	return $summary{$type} ? "$type:" . $summary{$type}->() : $type;
}

# A field of the last ErrorResponse, by its protocol letter.
sub error_field { my ($self, $letter) = @_; return $self->{error}{$letter}; }

# Everything up to and including the nth message of a type, joined by "|".
sub until_type
{
	my ($self, $type, $count) = @_;
	my @seen;

	$count //= 1;
	while ($count > 0)
	{
		push @seen, $self->receive;
		last if $seen[-1] eq 'EOF';
		$count-- if substr($seen[-1], 0, 1) eq $type;
	}
	return join q{|}, @seen;
}

sub until_ready { my ($self, $count) = @_; return $self->until_type('Z', $count); }

# Sends the messages in one write and returns the replies up to ReadyForQuery.
sub exchange { my ($self, @messages) = @_; return $self->send_bytes(@messages)->until_ready; }

sub ask { my ($self, $text) = @_; return $self->exchange(query($text)); }

# Returns once the condition holds in the node's postgres database.
sub await
{
	my ($node, $condition) = @_;
	my $session = __PACKAGE__->new($node);
	my $deadline = time + $PostgreSQL::Test::Utils::timeout_default;

	while ($session->ask("SELECT $condition") !~ /[|]D:t[|]/)
	{
		croak "timed out waiting for $condition" if time > $deadline;
		usleep(20_000);
	}
	return;
}

# Returns once the server has signalled the session.
sub cancel
{
	my ($self) = @_;
	my $socket = _connect($self->{node});

	$socket->print(pack 'NNNa*', 12 + length $self->{key}, $CANCEL_REQUEST, @{$self}{qw(pid key)});
	sysread $socket, my $nothing, 1;
	return;
}

1;
