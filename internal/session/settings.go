package session

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"sync"

	"lancegate/internal/plan"
	"lancegate/internal/sqlerr"
)

// settings holds a session's values with PostgreSQL's transactional rules. Filters may call
// current_setting from other goroutines, hence the lock.
type settings struct {
	lock sync.Mutex
	// startup is what RESET returns to, and committed what a rollback does. lasting is current
	// without the values that were set for this transaction only.
	startup, committed, lasting, current *state
}

// state is the text of every setting with what was parsed from it. It never changes once shared.
type state struct {
	text map[string]string
	parsed
}

func defaultState() *state {
	s := &state{text: map[string]string{}}
	for name, p := range parameters() {
		s.text[name], _ = p.apply(&s.parsed, p.initial) // a test holds every default to be valid
	}
	return s
}

func errUnrecognized(name string) error {
	return sqlerr.New(sqlerr.UndefinedObject, "unrecognized configuration parameter %q", name)
}

func canonical(name string) string {
	if name = plan.SettingName(name); name == "ivfflat.probes" {
		return "lancegate.probes"
	}
	return name
}

// with returns a state with one value changed. Any dotted name outside our own is a user's variable.
func (s *state) with(name, value string) (*state, error) {
	p, known := parameters()[name]
	if !known && (!strings.Contains(name, ".") || strings.HasPrefix(name, "lancegate.")) {
		return nil, errUnrecognized(name)
	} else if p.fixed {
		return nil, sqlerr.New(sqlerr.CantChangeRuntimeParam, "parameter %q cannot be changed", name)
	}
	next := &state{text: maps.Clone(s.text), parsed: s.parsed}
	shown, err := p.apply(&next.parsed, value)
	if err != nil {
		report := sqlerr.From(err)
		if report.Code != sqlerr.FeatureNotSupported {
			report.Code = sqlerr.InvalidParameterValue
		}
		report.Message, report.Detail = `invalid value for parameter "`+name+`": "`+value+`"`, report.Message
		return nil, report
	}
	if s.refusesWrites && shown == "off" && strings.TrimPrefix(name, "default_") == "transaction_read_only" {
		return s.with(name, "on") // drivers ask for read-write mode as a matter of course
	}
	next.text[name] = shown
	return next, nil
}

func (s *settings) now() *state {
	s.lock.Lock()
	defer s.lock.Unlock()
	return s.current
}

func (s *settings) show(name string) (string, error) {
	current := s.now()
	name = canonical(name)
	if value := current.text[name]; value == "" && strings.HasPrefix(name, "transaction_") && current.text["default_"+name] != "" {
		name = "default_" + name
	}
	value, known := current.text[name]
	if !known {
		return "", errUnrecognized(name)
	}
	return value, nil
}

func (s *settings) names() []string { return slices.Sorted(maps.Keys(s.now().text)) }

func (s *settings) assign(assignment plan.Assignment, local bool) error {
	s.lock.Lock()
	defer s.lock.Unlock()
	name := canonical(assignment.Name)
	if assignment.Reset {
		assignment.Value = s.startup.text[name]
	}
	current, err := s.current.with(name, assignment.Value)
	if mode, ok := strings.CutPrefix(name, "default_transaction_"); ok && err == nil && current.text["transaction_"+mode] == "" {
		// A new default is for later transactions.
		current, err = current.with("transaction_"+mode, s.current.text[name])
	}
	if err != nil {
		return err
	}
	if s.current = current; !local && !strings.HasPrefix(name, "transaction_") {
		s.lasting, err = s.lasting.with(name, assignment.Value)
	}
	return err
}

func (s *settings) resetAll() {
	s.lock.Lock()
	defer s.lock.Unlock()
	// A transaction keeps its own modes.
	current := &state{text: maps.Clone(s.startup.text), parsed: s.startup.parsed}
	current.isolation, current.readOnly = cmp.Or(s.current.isolation, s.current.defaultIsolation), cmp.Or(s.current.readOnly, s.current.defaultReadOnly)
	current.text["transaction_isolation"], current.text["transaction_read_only"] = current.isolation, current.readOnly
	s.lasting, s.current = s.startup, current
}

func (s *settings) endTransaction(commit bool) {
	s.lock.Lock()
	defer s.lock.Unlock()
	if commit {
		s.committed = s.lasting
	}
	s.lasting, s.current = s.committed, s.committed
}

func (s *settings) saved() (lasting, current *state) {
	s.lock.Lock()
	defer s.lock.Unlock()
	return s.lasting, s.current
}

func (s *settings) restore(lasting, current *state) {
	s.lock.Lock()
	defer s.lock.Unlock()
	s.lasting, s.current = lasting, current
}
