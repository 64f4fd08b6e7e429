package session

import "lancegate/internal/access"

// SetUsers may be called at any time. New grants hold from each session's next statement, and the sessions of users who are gone end.
func (m *Manager) SetUsers(users *access.Users) {
	m.users.Store(users)
	for _, found := range m.roster.Range {
		if p := found.(*presence); p.client != nil && !users.Has(p.read().User) {
			p.client.Terminate()
		}
	}
}

// Users returns nil unless there is a users file.
func (m *Manager) Users() *access.Users { return m.users.Load() }
