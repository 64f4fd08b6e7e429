package store

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"net/url"
	"os"
	"regexp"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	awshttp "github.com/aws/aws-sdk-go-v2/aws/transport/http"
	"github.com/aws/aws-sdk-go-v2/config"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/smithy-go/logging"
)

const (
	defaultAttempts = 8
	// requestsAtOnce bounds the requests of one read or one removal.
	requestsAtOnce = 16
	// A commit cannot be cancelled, so every request must end by itself.
	connectTimeout, replyTimeout, requestTimeout = 5 * time.Second, 30 * time.Second, 5 * time.Minute
)

// S3Options holds what the AWS_* variables do not say. The zero value remembers and caches nothing.
type S3Options struct {
	// Endpoint is the URL of an S3-compatible server. It wins over the variables.
	Endpoint string
	// Profile, unless empty, is the AWS profile whose keys win over the variables.
	Profile string
	// Delay is the age up to which a listing or an identity is reused under AllowStale.
	Delay time.Duration
	// MemoryBytes bounds the blocks of objects that are kept in memory.
	MemoryBytes int64
	// CacheFolder, unless empty, keeps up to CacheFolderBytes of blocks across restarts.
	CacheFolder      string
	CacheFolderBytes int64
}

// S3 is a lake under a prefix of a bucket.
type S3 struct {
	client           *s3.Client
	endpoint, region string
	// prefix is empty or ends in a slash. So is mount, which starts every key of a root other than the lake.
	bucket, prefix, mount string
	attempts              int

	recent     *recent
	memory     *Cache
	disk       *diskCache
	conditions conditionCheck
}

var bucketName = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9._-]*$`)

// splitLocation takes a location as plain text, as the AWS tools do: "%", "?" and "#" mean themselves.
func splitLocation(location string) (bucket, key string, ok bool) {
	scheme, rest, _ := strings.Cut(location, "://")
	bucket, key, _ = strings.Cut(strings.TrimRight(rest, "/"), "/")
	return bucket, key, (scheme == "s3" || scheme == "s3a" || scheme == "s3n") && bucketName.MatchString(bucket) && checkKey(key) == nil
}

// OpenS3 returns the lake at s3://bucket/prefix, once it has been able to list it. The prefix may be empty of objects.
func OpenS3(ctx context.Context, location string, options S3Options) (*S3, error) {
	bucket, prefix, ok := splitLocation(location)
	if !ok {
		// The location is not repeated, since a mistaken one may hold a password.
		return nil, errors.New("a lake must be a folder or s3://bucket/prefix, with credentials in the AWS_* variables")
	}
	s := &S3{bucket: bucket, prefix: asFolder(prefix), recent: newRecent(options.Delay), memory: NewCache(options.MemoryBytes)}
	err := s.connect(ctx, options.Endpoint, options.Profile)
	if err == nil {
		_, err = s.listFirst(ctx, "", 1)
	}
	if err == nil && options.CacheFolder != "" {
		s.disk, err = openDiskCache(options.CacheFolder, options.CacheFolderBytes)
	}
	if err != nil {
		return nil, err
	}
	return s, nil
}

func (s *S3) connect(ctx context.Context, endpoint, profile string) error {
	transport := awshttp.NewBuildableClient().WithTimeout(requestTimeout).WithDialerOptions(limitDial).
		WithTransportOptions(func(t *http.Transport) {
			t.ResponseHeaderTimeout, t.MaxIdleConns, t.MaxIdleConnsPerHost = replyTimeout, 8*requestsAtOnce, 8*requestsAtOnce
		})
	settings, err := config.LoadDefaultConfig(ctx, config.WithSharedConfigProfile(profile), config.WithHTTPClient(transport), config.WithLogger(logging.Nop{}))
	if err != nil {
		return fmt.Errorf("the AWS settings: %w", err)
	}
	s.region, s.attempts = cmp.Or(settings.Region, "us-east-1"), cmp.Or(settings.RetryMaxAttempts, defaultAttempts)
	s.client = s3.NewFromConfig(settings, func(o *s3.Options) {
		// AWS_ENDPOINT and AWS_VIRTUAL_HOSTED_STYLE_REQUEST are the names that official Lance reads.
		if s.endpoint = cmp.Or(endpoint, aws.ToString(o.BaseEndpoint), os.Getenv("AWS_ENDPOINT")); s.endpoint != "" {
			o.BaseEndpoint, o.UsePathStyle = &s.endpoint, os.Getenv("AWS_VIRTUAL_HOSTED_STYLE_REQUEST") != "true"
		}
		// The SDK would repeat a commit without looking, and would not repeat a read whose body broke off.
		o.Retryer, o.RetryMaxAttempts = aws.NopRetryer{}, 0
		// Uploads carry Content-MD5 instead, which every S3-compatible server knows.
		o.RequestChecksumCalculation = aws.RequestChecksumCalculationWhenRequired
		o.ResponseChecksumValidation = aws.ResponseChecksumValidationWhenRequired
		if o.Region = s.region; o.Credentials != nil {
			o.Credentials = discreetCredentials{o.Credentials}
		}
	})
	if s.endpoint != "" && !isEndpoint(s.endpoint) {
		return errors.New("the S3 endpoint must be a URL such as https://host:9000, with no user, password or query")
	}
	return nil
}

func isEndpoint(text string) bool {
	uri, err := url.Parse(text)
	return err == nil && (uri.Scheme == "http" || uri.Scheme == "https") && uri.Host != "" && uri.User == nil && uri.RawQuery == ""
}

// name returns what the bucket calls a key.
func (s *S3) name(key string) string { return s.prefix + strings.TrimPrefix(key, s.mount) }

func asFolder(key string) string {
	if key == "" {
		return ""
	}
	return key + "/"
}

// KeyOf implements Store.
func (s *S3) KeyOf(location string) (string, bool) {
	bucket, name, ok := splitLocation(location)
	if key, inside := strings.CutPrefix(asFolder(name), s.prefix); ok && inside && bucket == s.bucket && s.mount+key != "" {
		return strings.TrimSuffix(s.mount+key, "/"), true
	}
	return "", false
}

// Stat implements Store.
func (s *S3) Stat(ctx context.Context, key string) (Identity, error) {
	if err := checkKey(key); err != nil {
		return Identity{}, err
	} else if key == "" {
		return Identity{}, &fs.PathError{Op: "stat", Path: key, Err: fs.ErrNotExist}
	}
	return recall(ctx, s.recent, question{key: key}, func() (identity Identity, err error) {
		err = s.retry(ctx, func() error {
			reply, err := s.client.HeadObject(ctx, &s3.HeadObjectInput{Bucket: &s.bucket, Key: new(s.name(key))})
			if err == nil {
				identity = Identity{Key: key, Size: aws.ToInt64(reply.ContentLength), Revision: revision(reply.ETag, reply.LastModified)}
			}
			return err
		})
		return identity, s.explain(ctx, "stat", key, err)
	})
}
