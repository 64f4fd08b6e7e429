package store

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"io/fs"
	"math/rand/v2"
	"net"
	"net/http"
	"syscall"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/smithy-go"
	smithyhttp "github.com/aws/smithy-go/transport/http"

	"lancegate/internal/sqlerr"
)

const firstPause, longestPause = 50 * time.Millisecond, 2 * time.Second

var (
	errNoCredentials = errors.New("no AWS credentials could be obtained")
	errReplaced      = errors.New("the object was replaced")
)

// discreetCredentials drops the cause of a failure, which can quote what a credential helper printed.
type discreetCredentials struct{ provider aws.CredentialsProvider }

func (c discreetCredentials) Retrieve(ctx context.Context) (aws.Credentials, error) {
	credentials, err := c.provider.Retrieve(ctx)
	if err != nil {
		return credentials, errNoCredentials
	}
	return credentials, nil
}

func limitDial(dialer *net.Dialer) { dialer.Timeout = connectTimeout }

// refusal is what a server answered to a failed request. Its status is 0 if no answer came.
type refusal struct {
	status       int
	code, region string
}

func refusalOf(err error) (r refusal) {
	if reply, ok := errors.AsType[*smithyhttp.ResponseError](err); ok && reply.Response != nil && reply.Response.Response != nil {
		r.status, r.region = reply.Response.StatusCode, reply.Response.Header.Get("X-Amz-Bucket-Region")
	}
	if named, ok := errors.AsType[smithy.APIError](err); ok {
		r.code = named.ErrorCode()
	}
	return r
}

// transient reports whether the same request may yet succeed.
func transient(err error) bool {
	_, untrusted := errors.AsType[*tls.CertificateVerificationError](err)
	if err == nil || untrusted || errors.Is(err, errNoCredentials) || errors.Is(err, errReplaced) {
		return false
	}
	switch r := refusalOf(err); r.status {
	case http.StatusRequestTimeout, http.StatusTooManyRequests:
		return true
	case http.StatusNotImplemented:
		return false
	default:
		// Below 300, the connection failed or the reply broke off.
		return r.status < 300 || r.status >= 500 || r.code == "RequestTimeout" || r.code == "ConditionalRequestConflict" || r.code == "BadDigest"
	}
}

// mayHaveActed reports whether a failed request may have taken effect, or may still do so.
func mayHaveActed(err error) bool {
	if operation, ok := errors.AsType[*net.OpError](err); ok && operation.Op == "dial" {
		return false
	}
	r := refusalOf(err)
	return transient(err) && (r.status < 300 || r.status >= 500) && r.code != "SlowDown"
}

// retry repeats a request while its failure is transient, with pauses that grow.
func (s *S3) retry(ctx context.Context, request func() error) error {
	for attempt, pause := 1, firstPause; ; attempt, pause = attempt+1, min(2*pause, longestPause) {
		err := request()
		if !transient(err) || attempt >= s.attempts {
			return err
		}
		select {
		case <-ctx.Done():
			return err
		case <-time.After(pause/2 + rand.N(pause/2)):
		}
	}
}

type outage struct{ error }

func (o outage) Unwrap() error { return o.error }

// Outage returns err if it tells of the store as a whole and not of one object, and otherwise nil.
// Whoever passes over unreadable tables must not pass over this.
func Outage(err error) error {
	if _, ok := errors.AsType[outage](err); ok || errors.Is(err, syscall.EIO) || errors.Is(err, syscall.EMFILE) || errors.Is(err, syscall.ENFILE) {
		return err
	}
	return nil
}

// explain turns a request's failure into an error for a client.
func (s *S3) explain(ctx context.Context, operation, key string, err error) error {
	if err == nil {
		return nil
	} else if ctx.Err() != nil {
		return ctx.Err()
	} else if transient(err) || errors.Is(err, errNoCredentials) {
		return outage{s.describe(operation, key, err)}
	}
	return s.describe(operation, key, err)
}

// describe leaves out the server's own message, which can quote the access key and the signed request.
func (s *S3) describe(operation, key string, err error) error {
	r := refusalOf(err)
	report := func(code sqlerr.Code, format string, args ...any) *sqlerr.Error {
		failure := sqlerr.New(code, format, args...)
		failure.Message = operation + " s3://" + s.bucket + "/" + s.name(key) + ": " + failure.Message
		return failure
	}
	switch {
	case errors.Is(err, errNoCredentials):
		return report(sqlerr.InsufficientPrivilege, "%v", errNoCredentials).
			WithHint("Set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or AWS_PROFILE, for the gateway, or renew its login.")
	case r.code == "NoSuchBucket":
		return report(sqlerr.UndefinedFile, "the bucket does not exist").WithHint("Check the bucket's name and the endpoint, or create the bucket.")
	case errors.Is(err, errReplaced), r.status == http.StatusNotFound && (operation == "stat" || operation == "read"):
		s.recent.changed(key) // so that no remembered listing names it again
		return &fs.PathError{Op: operation, Path: key, Err: fs.ErrNotExist}
	case r.status == http.StatusMovedPermanently, r.code == "AuthorizationHeaderMalformed", r.code == "IllegalLocationConstraintException",
		r.status == http.StatusBadRequest && r.region != "" && r.region != s.region:
		return report(sqlerr.IOError, "the bucket is not in region %q", s.region).WithHint("Set AWS_REGION to %s.", cmp.Or(r.region, "the bucket's region"))
	case r.code == "RequestTimeTooSkewed":
		return report(sqlerr.InsufficientPrivilege, "the gateway's clock is too far from the object store's").WithHint("Set the clock.")
	case r.status == http.StatusForbidden, r.status == http.StatusUnauthorized, r.code == "ExpiredToken", r.code == "InvalidToken":
		return report(sqlerr.InsufficientPrivilege, "access denied (%s)", r.code).
			WithHint("Check the gateway's AWS credentials. Reading needs s3:ListBucket and s3:GetObject; " +
				"writing also s3:PutObject, s3:DeleteObject and s3:AbortMultipartUpload.")
	case r.code == "SlowDown", r.status == http.StatusTooManyRequests:
		return report(sqlerr.InsufficientResources, "the object store keeps asking for fewer requests").WithHint("Try again later, or raise AWS_MAX_ATTEMPTS.")
	case r.code != "":
		return report(sqlerr.IOError, "the object store answered %d (%s)", r.status, r.code).WithHint("Check the endpoint and the object store's health, and try again.")
	}
	for errors.Unwrap(err) != nil {
		err = errors.Unwrap(err)
	}
	return report(sqlerr.IOError, "the object store at %s is unreachable or broke off: %v", cmp.Or(s.endpoint, s.region), err).
		WithHint("Check AWS_ENDPOINT_URL, AWS_REGION and the network, and try again.")
}
