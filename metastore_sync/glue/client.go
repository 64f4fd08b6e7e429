// Package glue is the Metastore of an AWS Glue Data Catalog.
package glue

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"net/url"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/aws/ratelimit"
	"github.com/aws/aws-sdk-go-v2/aws/retry"
	awshttp "github.com/aws/aws-sdk-go-v2/aws/transport/http"
	"github.com/aws/aws-sdk-go-v2/config"
	sdk "github.com/aws/aws-sdk-go-v2/service/glue"
	"github.com/aws/smithy-go"
	"github.com/aws/smithy-go/logging"

	"lancegate/internal/sqlerr"
	metastoresync "lancegate/metastore_sync"
)

const (
	requestTimeout = 2 * time.Minute
	// Throttling passes, so it is waited out for about half a minute. Other faults get fewer attempts.
	throttledAttempts = 14
	attempts          = 6
	firstPause        = 50 * time.Millisecond
	longestPause      = 10 * time.Second
)

// passingCodes are those of faults that another attempt may not meet, beside the SDK's codes for throttling.
var passingCodes = map[string]struct{}{"InternalServiceException": {}, "OperationTimeoutException": {}}

var errNoCredentials = errors.New("no AWS credentials were found; set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or AWS_PROFILE")

type client struct {
	api *sdk.Client
	// catalog is nil for that of the caller's account.
	catalog *string
}

// Open returns the catalog that glue or glue://[catalog-id][?region=name&profile=name] names. The standard AWS settings apply.
func Open(ctx context.Context, uri string) (metastoresync.Metastore, error) {
	if uri == "glue" {
		uri = "glue://"
	}
	rest, isGlue := strings.CutPrefix(uri, "glue://")
	catalog, query, _ := strings.Cut(rest, "?")
	options, err := url.ParseQuery(query)
	region, profile := options.Get("region"), options.Get("profile")
	options.Del("region")
	if options.Del("profile"); !isGlue || err != nil || len(options) > 0 || strings.Contains(catalog, "@") {
		return nil, errors.New("a Glue catalog's URI is glue, or has the form glue://[catalog-id][?region=name&profile=name]")
	}
	settings, err := config.LoadDefaultConfig(ctx, config.WithRegion(region), config.WithSharedConfigProfile(profile), config.WithLogger(logging.Nop{}),
		config.WithHTTPClient(awshttp.NewBuildableClient().WithTimeout(requestTimeout)))
	if err != nil {
		return nil, fmt.Errorf("the AWS settings: %w", err)
	}
	c := &client{api: sdk.NewFromConfig(settings, configure)}
	if c.api.Options().Region == "" {
		return nil, errors.New("a Glue catalog needs a region: set AWS_REGION, or write glue://?region=NAME")
	}
	if catalog = strings.TrimSuffix(catalog, "/"); catalog != "" {
		c.catalog = &catalog
	}
	return c, nil
}

func configure(o *sdk.Options) {
	if o.BaseEndpoint != nil {
		o.Region = cmp.Or(o.Region, "us-east-1")
	}
	if provider := o.Credentials; provider != nil {
		o.Credentials = aws.CredentialsProviderFunc(func(ctx context.Context) (aws.Credentials, error) {
			credentials, err := provider.Retrieve(ctx)
			if err != nil {
				err = errNoCredentials // the cause can quote what a credential helper printed
			}
			return credentials, err
		})
	}
	o.Retryer = retry.NewStandard(func(o *retry.StandardOptions) {
		// The SDK's budget of retries would run out in a long sync that is throttled throughout.
		o.MaxAttempts, o.RateLimiter = throttledAttempts, ratelimit.None
		o.Retryables = append(o.Retryables, retry.RetryableErrorCode{Codes: passingCodes})
		o.Backoff = retry.BackoffDelayerFunc(func(attempt int, err error) (time.Duration, error) {
			if fault, ok := errors.AsType[smithy.APIError](err); attempt >= attempts && (!ok || !isThrottling(fault.ErrorCode())) {
				return 0, err
			}
			return pause(attempt), nil
		})
	})
}

func isThrottling(code string) bool {
	_, is := retry.DefaultThrottleErrorCodes[code]
	return is
}

func pause(attempt int) time.Duration {
	return rand.N(min(firstPause<<min(attempt, throttledAttempts), longestPause))
}

func (c *client) Close() {}

// failure is a call's error in few words, with the SQLSTATE with which it would reach a client of the gateway.
type failure struct {
	text   string
	causes []error
}

func (f failure) Error() string   { return f.text }
func (f failure) Unwrap() []error { return f.causes }

var meanings = map[string]error{
	"EntityNotFoundException":         metastoresync.ErrNotFound,
	"AlreadyExistsException":          metastoresync.ErrExists,
	"ConcurrentModificationException": metastoresync.ErrChanged,
	"VersionMismatchException":        metastoresync.ErrChanged,
}

func refusal(operation, code, message string) error {
	state := sqlerr.IOError
	if code == "AccessDeniedException" {
		state = sqlerr.InsufficientPrivilege
	}
	refused := failure{fmt.Sprintf("Glue refused %s: %s: %.500s", operation, code, message), []error{sqlerr.New(state, "the metastore failed")}}
	if meaning, ok := meanings[code]; ok {
		refused.causes = append(refused.causes, meaning)
	}
	return refused
}

// explain turns the SDK's error into one of a Metastore.
func explain(ctx context.Context, err error) error {
	operation, ok := errors.AsType[*smithy.OperationError](err)
	if !ok {
		return err
	} else if ctx.Err() != nil {
		return ctx.Err()
	} else if fault, ok := errors.AsType[smithy.APIError](err); ok {
		return refusal(operation.OperationName, fault.ErrorCode(), fault.ErrorMessage())
	} else if errors.Is(err, errNoCredentials) {
		err = errNoCredentials
	}
	return failure{
		fmt.Sprintf("%v: %v", metastoresync.ErrUnreachable, err),
		[]error{metastoresync.ErrUnreachable, sqlerr.New(sqlerr.IOError, "the metastore failed")},
	}
}

// explainUnless is explain for a call whose aim is met if it fails in one way.
func explainUnless(ctx context.Context, expected, err error) error {
	if err = explain(ctx, err); errors.Is(err, expected) {
		return nil
	}
	return err
}
