package access

import (
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/base64"
	"errors"
	"fmt"
	"regexp"
	"strconv"

	"github.com/xdg-go/scram"
)

// These are PostgreSQL's defaults.
const (
	iterations = 4096
	saltBytes  = 16
)

// Verifier lets a server check a password by SCRAM-SHA-256 without knowing it.
type Verifier = scram.StoredCredentials

// NewVerifier salts a password at random.
func NewVerifier(password string) (Verifier, error) {
	client, err := scram.SHA256.NewClient("", password, "")
	if err != nil {
		// Like PostgreSQL's clients, take the raw bytes of a password that SASLprep refuses.
		client, err = scram.SHA256.NewClientUnprepped("", password, "")
	}
	if err != nil {
		return Verifier{}, err
	}
	salt := make([]byte, saltBytes)
	_, _ = rand.Read(salt) // it cannot fail
	return client.GetStoredCredentialsWithError(scram.KeyFactors{Salt: string(salt), Iters: iterations})
}

// FormatVerifier spells one as PostgreSQL does in pg_authid.
func FormatVerifier(v Verifier) string {
	encode := base64.StdEncoding.EncodeToString
	return fmt.Sprintf("SCRAM-SHA-256$%d:%s$%s:%s", v.Iters, encode([]byte(v.Salt)), encode(v.StoredKey), encode(v.ServerKey))
}

var verifierForm = regexp.MustCompile(`^SCRAM-SHA-256\$([1-9]\d{0,8}):([^$:]+)\$([^$:]+):([^$:]+)$`)

// errNoVerifier does not repeat the text, which may be a password.
var errNoVerifier = errors.New(`the password must be a SCRAM-SHA-256 verifier, which "lancegate password" prints`)

func parseVerifier(text string) (v Verifier, err error) {
	match := verifierForm.FindStringSubmatch(text)
	if match == nil {
		return v, errNoVerifier
	}
	var parts [3][]byte
	for i := range parts {
		if parts[i], err = base64.StdEncoding.DecodeString(match[2+i]); err != nil || i > 0 && len(parts[i]) != sha256.Size {
			return v, errNoVerifier
		}
	}
	v.Iters, err = strconv.Atoi(match[1])
	v.Salt, v.StoredKey, v.ServerKey = string(parts[0]), parts[1], parts[2]
	return v, err
}

var decoySecret = []byte(rand.Text())

// decoy returns a verifier that no password fits. A name always gets the same salt, as a real user's does.
func decoy(user string) Verifier {
	derive := func(purpose string) []byte {
		mac := hmac.New(sha256.New, decoySecret)
		mac.Write([]byte(purpose + user))
		return mac.Sum(nil)
	}
	return Verifier{KeyFactors: scram.KeyFactors{Salt: string(derive("salt ")[:saltBytes]), Iters: iterations}, StoredKey: derive("key "), ServerKey: derive("key ")}
}
