package session

import "lancegate/internal/write"

// Transaction returns the current transaction, for a loader that writes to it without statements. Sync commits it.
func (s *Session) Transaction() *write.Transaction { return s.lake() }
