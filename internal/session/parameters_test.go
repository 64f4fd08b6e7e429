package session

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestDefaultsAreValidAndShownAsWritten(t *testing.T) {
	for name, p := range parameters() {
		shown, err := p.apply(&parsed{}, p.initial)
		assert.NoError(t, err, name)
		assert.Equal(t, p.initial, shown, name)
		assert.Equal(t, name, canonical(name))
	}
}
