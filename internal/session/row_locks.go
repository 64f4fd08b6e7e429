package session

import "lancegate/internal/sqlerr"

// admitRowLocks lets FOR UPDATE pass where a snapshot does the lock's work: a later change of a row that a rival has
// changed fails. Under READ COMMITTED that change would see the rival's row, and could undo it unnoticed.
func (s *Session) admitRowLocks() error {
	if !s.settings.now().isRepeatable() {
		return sqlerr.Unsupported("FOR UPDATE or FOR SHARE is not supported").
			WithHint("There are no row locks. It is accepted under REPEATABLE READ, where the second of two transactions that change a row fails.")
	}
	return s.admitWrite()
}
