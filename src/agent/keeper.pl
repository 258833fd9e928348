# The parent of every task. It outlives the agent, so that exit codes and output are kept while no
# agent runs. It is in Perl because a small process forks several times faster than Node does.
#
# With no arguments it runs in the state directory, reads launches from standard input, and prints
# the name of each task that ends. With "UID GROUPS COMMAND..." it becomes that command.
use strict;
use Fcntl qw(:flock F_SETFL O_APPEND O_CREAT O_NONBLOCK O_WRONLY);
use POSIX qw(ENOENT WNOHANG _exit dup2 setsid);

my $SEGMENT_BYTES = 2**20;
my $SEGMENTS_KEPT = 64;

my %task_by_pid;
my %pipe_by_fd;
my $watched = '';

# $groups is the primary group and then all the others. An empty $uid changes nothing.
sub become {
  my ($uid, $groups) = @_;
  return 1 if $uid eq '';
  $) = $groups;
  $( = $groups + 0;
  return POSIX::setuid($uid) && $< == $uid && $> == $uid && $) + 0 == $groups + 0;
}

sub open_record {
  my ($name) = @_;
  sysopen(my $record, "records/$name", O_WRONLY | O_APPEND) or return;
  return $record;
}

sub fail {
  my ($record, $step) = @_;
  syswrite $record, sprintf(qq({"failure":{"step":"%s","errno":%d}}\n), $step, $!);
  _exit(126);
}

sub become_task {
  my ($writers, $name, $uid, $groups, $directory, $cwd, $count, @words) = @_;
  my @command = splice @words, 0, $count;
  $SIG{PIPE} = 'DEFAULT';
  setsid();
  my $record = open_record($name) or _exit(126);
  syswrite $record, qq({"pid":$$}\n);
  dup2(fileno $writers->[$_], $_ + 1) for 0, 1;
  open STDIN, '<', '/dev/null';
  # Only its owner may open a pipe anew, as "> /dev/stderr" does.
  chown $uid, -1, @$writers if $uid ne '';
  become($uid, $groups) or fail($record, 'account');
  # Tried as the task's user, so that no one enters a directory that is closed to them.
  if (!chdir $cwd) {
    syswrite $record, sprintf(qq({"cwdErrno":%d}\n), $!);
    chdir($cwd = $directory) or fail($record, 'directory');
  }
  %ENV = (@words, PWD => $cwd);
  { exec { $command[0] } @command }
  my $errno = $! + 0;
  # A closed directory on the PATH turns "not found" into "permission denied".
  my $exists = $command[0] =~ m{/} || grep { -f "$_/$command[0]" } split /:/, $ENV{PATH};
  $! = $exists ? $errno : ENOENT;
  fail($record, 'exec');
}

sub launch {
  my ($name) = @_;
  my $task = { name => $name, segment => 0, segment_bytes => 0, pipes => [] };
  my (@readers, @writers, $pid);
  $pid = fork if pipe($readers[0], $writers[0]) && pipe($readers[1], $writers[1]);
  return finish($task, sprintf('{"failure":{"step":"fork","errno":%d},"status":0}', $!))
    if !defined $pid;
  become_task(\@writers, @_) if $pid == 0;
  $task_by_pid{$pid} = $task;
  for my $stream (0, 1) {
    my $reader = $readers[$stream];
    fcntl $reader, F_SETFL, O_NONBLOCK;
    $pipe_by_fd{ fileno $reader } = { reader => $reader, task => $task, stream => $stream, offset => 0 };
    push @{ $task->{pipes} }, fileno $reader;
    vec($watched, fileno $reader, 1) = 1;
  }
}

# Appends one frame (stream, offset, length, bytes) to the task's newest segment.
sub spool {
  my ($pipe, $bytes) = @_;
  my $task = $pipe->{task};
  my $directory = "logs/$task->{name}";
  my $frame = pack 'C d> N/a*', $pipe->{stream}, $pipe->{offset}, $bytes;
  $pipe->{offset} += length $bytes;
  if (!$task->{log}) {
    return if !-e "records/$task->{name}";
    mkdir $directory;
    unlink "$directory/" . ($task->{segment} - $SEGMENTS_KEPT);
    sysopen(my $log, "$directory/$task->{segment}", O_WRONLY | O_CREAT | O_APPEND) or return;
    $task->{log} = $log;
  }
  # On a full disk a frame may be cut short, and then nothing may follow it in that segment.
  my $is_whole = syswrite($task->{log}, $frame) == length $frame;
  return if $is_whole && ($task->{segment_bytes} += length $frame) < $SEGMENT_BYTES;
  @$task{qw(log segment segment_bytes)} = (undef, $task->{segment} + 1, 0);
}

# True if there may be more to read.
sub read_pipe {
  my ($fd) = @_;
  my $count = sysread $pipe_by_fd{$fd}{reader}, my $bytes, 65536;
  spool($pipe_by_fd{$fd}, $bytes) if $count;
  return $count if $count || !defined $count;
  my $task = delete($pipe_by_fd{$fd})->{task};
  $task->{pipes} = [ grep { $_ != $fd } @{ $task->{pipes} } ];
  vec($watched, $fd, 1) = 0;
  return 0;
}

sub finish {
  my ($task, $entry) = @_;
  # Bounded, since a process that the task left behind may write without end.
  for my $fd (@{ [ @{ $task->{pipes} } ] }) {
    for (1 .. 32) { read_pipe($fd) or last }
  }
  my $record = open_record($task->{name});
  syswrite $record, "$entry\n" if $record;
  syswrite STDOUT, "$task->{name}\n";
}

sub reap {
  while ((my $pid = waitpid -1, WNOHANG) > 0) {
    finish(delete $task_by_pid{$pid}, qq({"status":$?}));
  }
}

# A launch is its length, then fields that each end in NUL. False once the agent has gone.
my $input = '';
sub read_launches {
  my $count = sysread STDIN, $input, 65536, length $input;
  while (length $input >= 4 && length $input >= 4 + unpack 'N', $input) {
    my $message = substr $input, 0, 4 + unpack('N', $input), '';
    launch(unpack 'x4 (Z*)*', $message);
  }
  return $count || !defined $count;
}

# The keeper of an agent that has just died needs a moment to notice.
sub take_lock {
  open my $lock, '>', 'lock' or die "cannot open the lock: $!\n";
  for (1 .. 50) {
    return $lock if flock $lock, LOCK_EX | LOCK_NB;
    select undef, undef, undef, 0.02;
  }
  die "another agent is using it\n";
}

sub keep {
  $0 = 'heddle-keeper';
  my $lock = take_lock();
  $SIG{PIPE} = 'IGNORE';
  $SIG{CHLD} = sub { };
  # The agent also reads the records unprompted, so a line may be dropped rather than waited for.
  fcntl STDOUT, F_SETFL, O_NONBLOCK;
  syswrite STDOUT, "\n";
  vec($watched, 0, 1) = 1;
  my $count = 0;
  while ($lock || %task_by_pid) {
    # SIGCHLD cuts the wait short unless it came just before, which is likeliest after other news.
    my $seconds = !%task_by_pid ? undef : $count ? 0.002 : 0.25;
    $count = select my $ready = $watched, undef, undef, $seconds;
    if ($count > 0) {
      read_pipe($_) for grep { vec $ready, $_, 1 } keys %pipe_by_fd;
      if (vec($ready, 0, 1) && !read_launches()) {
        vec($watched, 0, 1) = 0;
        flock $lock, LOCK_UN;
        undef $lock;
      }
    }
    reap();
  }
}

if (@ARGV) {
  my ($uid, $groups, @command) = @ARGV;
  become($uid, $groups) or die "cannot become user $uid: $!\n";
  exec { $command[0] } @command or die "cannot run $command[0]: $!\n";
}
keep();
