package metastores

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os/exec"
	"strconv"
	"strings"
	"sync"
	"testing"

	"lancegate/sqltests/internal/harness"
)

// StartGlue starts moto behind a checker, which adds the rules of Glue that moto lacks. A request that breaks one fails the test.
// Until the test ends, the AWS_* variables lead this process and its children to the checker, so the test cannot be parallel.
func StartGlue(tb testing.TB) *Proxy {
	tb.Helper()
	folder, address := tb.TempDir(), harness.FreeAddress(tb)
	checker := &checker{tb: tb, moto: "http://" + address, client: &http.Client{Transport: &http.Transport{}}}
	server := httptest.NewServer(checker)
	tb.Cleanup(server.Close)
	checker.Address = server.Listener.Addr().String()
	harness.ConfineAWS(tb, server.URL, folder)
	host, port, _ := net.SplitHostPort(address)
	start(tb, exec.CommandContext(tb.Context(), harness.Peer(tb, "metastore/bin/moto_server"), "-H", host, "-p", port), folder, address)
	return &checker.Proxy
}

// document is a JSON object.
type document = map[string]any

type checker struct {
	Proxy
	tb     testing.TB
	moto   string
	client *http.Client
	// updating makes the comparison of a version and the update one step.
	updating sync.Mutex
}

func glueError(code, format string, args ...any) (int, document) {
	return http.StatusBadRequest, document{"__type": code, "Message": fmt.Sprintf(format, args...)}
}

func (c *checker) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	var input document
	call := strings.TrimPrefix(r.Header.Get("X-Amz-Target"), "AWSGlue.")
	if err := json.NewDecoder(r.Body).Decode(&input); err != nil {
		http.Error(w, "the checker serves only Glue", http.StatusBadRequest)
		return
	}
	var (
		status int
		output document
	)
	fault := c.Admit(call)
	if broken := brokenRule(call, input); broken != "" {
		c.tb.Errorf("%s breaks a rule of Glue: %s", call, broken)
		status, output = glueError("ValidationException", "%s", broken)
	} else if fault == Throttle {
		status, output = glueError("ThrottlingException", "Rate exceeded")
	} else if fault == Disconnect {
		panic(http.ErrAbortHandler)
	} else if fault == Refuse {
		status, output = glueError("AccessDeniedException", "injected")
	} else if status, output = c.answer(context.WithoutCancel(r.Context()), r.Header, call, input, fault); fault == LoseReply {
		panic(http.ErrAbortHandler)
	}
	w.Header().Set("Content-Type", "application/x-amz-json-1.1")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(output)
}

func (c *checker) answer(ctx context.Context, header http.Header, call string, input document, fault Fault) (int, document) {
	foldNames(input)
	var throttled any
	if list, _ := input[batchLimits[call].list].([]any); fault == ThrottleItem && len(list) > 0 {
		throttled, input[batchLimits[call].list] = list[len(list)-1], list[:len(list)-1]
	}
	if call == "UpdateTable" {
		c.updating.Lock()
		defer c.updating.Unlock()
		_, now := c.forward(ctx, header, "GetTable", document{"DatabaseName": input["DatabaseName"], "Name": input["TableInput"].(document)["Name"]})
		if table, isThere := now["Table"].(document); isThere && table["VersionId"] != input["VersionId"] {
			return glueError("ConcurrentModificationException", "Update table failed due to concurrent modifications.")
		}
	}
	status, output := c.forward(ctx, header, call, input)
	if item, isThrottled := throttled.(document); isThrottled && status == http.StatusOK {
		failed, _ := output["Errors"].([]any)
		values := item["Values"]
		if values == nil {
			values = item["PartitionValueList"]
		}
		output["Errors"] = append(failed, document{"PartitionValues": values, "PartitionValueList": values, "ErrorDetail": document{"ErrorCode": "ThrottlingException"}})
	}
	if limit, isPaged := pageLimits[call]; isPaged && status == http.StatusOK {
		all, _ := output[limit.list].([]any)
		token, _ := input["NextToken"].(string)
		asked, _ := input["MaxResults"].(float64)
		from, _ := strconv.Atoi(token)
		to := min(len(all), from+cmp.Or(int(asked), limit.most))
		if output[limit.list] = all[min(from, to):to]; to < len(all) {
			output["NextToken"] = strconv.Itoa(to)
		}
	}
	return status, output
}

func (c *checker) forward(ctx context.Context, header http.Header, call string, input document) (int, document) {
	body, _ := json.Marshal(input)
	request, _ := http.NewRequestWithContext(ctx, http.MethodPost, c.moto, bytes.NewReader(body))
	request.Header = header.Clone()
	request.Header.Set("X-Amz-Target", "AWSGlue."+call)
	reply, err := c.client.Do(request)
	if err != nil {
		return glueError("InternalServiceException", "%v", err)
	}
	defer reply.Body.Close() //nolint:errcheck // it is only read
	output := document{}
	if body, _ = io.ReadAll(reply.Body); len(body) > 0 && json.Unmarshal(body, &output) != nil {
		return glueError("InternalServiceException", "moto answered %.200q", body)
	}
	return reply.StatusCode, output
}
