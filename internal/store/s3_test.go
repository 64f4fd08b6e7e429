package store

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"lancegate/internal/sqlerr"
)

func TestAnAnswerNeverHidesAChangeThatOvertookIt(t *testing.T) {
	ctx, r, folder := AllowStale(t.Context()), newRecent(time.Hour), question{key: "t/_versions", entries: 1}
	ask := func(ctx context.Context, value string, meanwhile func()) string {
		got, err := recall(ctx, r, folder, func() (string, error) {
			meanwhile()
			return value, nil
		})
		require.NoError(t, err)
		return got
	}
	require.Equal(t, "before", ask(ctx, "before", func() { r.changed("t/_versions/2") }))
	require.Equal(t, "after", ask(ctx, "after", func() {}))
	require.Equal(t, "after", ask(ctx, "not asked", func() {}))
	require.Equal(t, "slow", ask(t.Context(), "slow", func() {
		time.Sleep(time.Millisecond)
		ask(t.Context(), "later", func() {})
	}))
	require.Equal(t, "later", ask(ctx, "not asked", func() {}))
}

func TestAFailedCredentialHelperIsNotQuoted(t *testing.T) {
	helper := aws.CredentialsProviderFunc(func(context.Context) (aws.Credentials, error) {
		return aws.Credentials{}, errors.New(`cannot parse {"SecretAccessKey": "dummy-secret"`)
	})
	_, err := discreetCredentials{helper}.Retrieve(t.Context())
	require.False(t, transient(err))
	report := sqlerr.From(new(S3).explain(t.Context(), "list", "t", err))
	require.Equal(t, sqlerr.InsufficientPrivilege, report.Code)
	require.Contains(t, report.Hint, "AWS_ACCESS_KEY_ID")
	require.NotContains(t, report.Message+report.Detail+report.Hint, "dummy-secret")
}

func TestAKeyIsTheRestOfItsLocation(t *testing.T) {
	lake := &S3{bucket: "bucket", prefix: "lake/"}
	rapid.Check(t, func(t *rapid.T) {
		rest := rapid.StringMatching(`[a./%?#+ é]{0,6}[a.%]`).Draw(t, "rest")
		key, inside := lake.KeyOf("s3://bucket/lake/" + rest)
		require.Equal(t, checkKey(rest) == nil, inside)
		require.True(t, !inside || key == rest)
	})
}
