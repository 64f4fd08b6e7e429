package metastores

import (
	"maps"
	"strings"
	"sync"
)

// Fault is what a proxy does to a call.
type Fault int

// The faults.
const (
	None Fault = iota
	// Throttle turns a call away. Glue says so, and for Hive the connection closes.
	Throttle
	// Disconnect closes the connection instead of making the call.
	Disconnect
	// LoseReply lets a call take effect, and then closes the connection.
	LoseReply
	// Refuse answers with an error that no retry cures.
	Refuse
	// Unknown answers as a Hive that lacks the call.
	Unknown
	// ThrottleItem fails the last item of one of Glue's batches, as if it alone were throttled.
	ThrottleItem
)

// Proxy stands before a metastore. It may be shared.
type Proxy struct {
	// Address is a loopback host and port.
	Address string

	mutex  sync.Mutex
	calls  map[string]int
	faults func(call string) Fault
}

// IsWrite reports whether a call of Hive's or Glue's can change anything.
func IsWrite(call string) bool {
	return !strings.HasPrefix(strings.ToLower(call), "get") && call != "set_ugi"
}

// Inject decides the fate of each later call. It is never run twice at once. With nil, all calls pass.
func (p *Proxy) Inject(faults func(call string) Fault) {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	p.faults = faults
}

// Calls counts each kind of call since it was last asked.
func (p *Proxy) Calls() map[string]int {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	calls := p.calls
	p.calls = nil
	return calls
}

// Writes is Calls without those that only read.
func (p *Proxy) Writes() map[string]int {
	calls := p.Calls()
	maps.DeleteFunc(calls, func(call string, _ int) bool { return !IsWrite(call) })
	return calls
}

// Admit counts a call, and returns what is to befall it.
func (p *Proxy) Admit(call string) Fault {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	if p.calls == nil {
		p.calls = map[string]int{}
	}
	if p.calls[call]++; p.faults == nil {
		return None
	}
	return p.faults(call)
}
