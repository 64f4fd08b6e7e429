package pgwire

import (
	"errors"
	"io"
	"net"
	"sync/atomic"
	"syscall"
	"time"

	"lancegate/internal/parallel"
)

// pollTime is how long a socket looks for the next request before it sleeps. Waking a sleeping processor
// takes as long as a search. A client across a network never answers this soon, and so costs no polling.
const pollTime = 150 * time.Microsecond

// promptReads in a row make a client prompt.
const promptReads = 4

// reads counts those of all sockets.
var reads atomic.Int64

// eagerSocket polls for the next request of a prompt client: one whose requests come at once, and among so few
// of other clients that half the processors must be idle.
type eagerSocket struct {
	net.Conn
	raw syscall.RawConn
	// latest is the number of its latest read, and streak how many in a row were prompt.
	latest int64
	streak int
	// isMuted is set while arriving data wakes no thread.
	isMuted bool

	// attempt is tryRead, bound once so that a read allocates nothing. The rest are its arguments and results.
	attempt func(descriptor uintptr) bool
	buffer  []byte
	since   time.Time
	read    int
	failure error
}

func eager(socket net.Conn) net.Conn {
	tcp, isTCP := socket.(*net.TCPConn)
	if !isTCP {
		return socket
	}
	raw, err := tcp.SyscallConn()
	if err != nil {
		return socket
	}
	s := &eagerSocket{Conn: socket, raw: raw}
	s.attempt = s.tryRead
	return s
}

func (s *eagerSocket) Read(buffer []byte) (int, error) {
	s.buffer, s.since = buffer, time.Now()
	err := s.raw.Read(s.attempt)
	if s.buffer, s.streak = nil, s.streak+1; !s.mayPoll() {
		s.streak = 0
	}
	s.latest = reads.Add(1)
	switch {
	case err != nil:
		return 0, err
	case s.failure != nil:
		return 0, &net.OpError{Op: "read", Net: "tcp", Err: s.failure}
	case s.read == 0 && len(buffer) > 0:
		return 0, io.EOF
	}
	return s.read, nil
}

func (s *eagerSocket) mayPoll() bool {
	return int(reads.Load()-s.latest) < parallel.Workers()/2 && time.Since(s.since) < pollTime
}

// tryRead reports false if it is to be called again once there is something to read.
func (s *eagerSocket) tryRead(descriptor uintptr) bool {
	for {
		s.read, s.failure = syscall.Read(int(descriptor), s.buffer)
		switch {
		case errors.Is(s.failure, syscall.EINTR):
		case !errors.Is(s.failure, syscall.EAGAIN):
			return true
		case s.streak >= promptReads && s.mayPoll():
			if !s.isMuted {
				s.isMuted = muteSocket(descriptor, true) == nil
			}
			yieldProcessor() // the client may be waiting for this very one
		case s.isMuted:
			if s.isMuted, s.failure = false, muteSocket(descriptor, false); s.failure != nil {
				return true
			}
		default:
			return false
		}
	}
}
