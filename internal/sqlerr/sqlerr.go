// Package sqlerr is the error that reaches a client: a SQLSTATE, a cause and, where one exists, a remedy.
//
// Lower layers create an *Error where they know what went wrong; upper layers add context with %w.
// From turns the whole chain into one report.
package sqlerr

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"runtime/debug"
	"syscall"
)

// Error holds the fields of PostgreSQL's ErrorResponse. It also serves for notices.
type Error struct {
	Code    Code
	Message string
	Detail  string
	Hint    string
	// Where names the input being processed, such as a line of COPY data.
	Where string
	// Position is the 1-based byte offset in the statement text, or 0.
	Position int
	// Stack is set for a recovered panic. It goes to the log, never to a client.
	Stack []byte
}

func (e *Error) Error() string { return e.Message }

// New returns an error with the given SQLSTATE.
func New(code Code, format string, args ...any) *Error {
	return &Error{Code: code, Message: fmt.Sprintf(format, args...)}
}

// Corrupt reports a damaged file.
func Corrupt(format string, args ...any) *Error {
	return New(DataCorrupted, format, args...).
		WithHint("The file is damaged. Restore it from a copy, or read an earlier version of the table.")
}

// Unsupported reports valid input that this release cannot handle. The message names the feature.
func Unsupported(format string, args ...any) *Error {
	return New(FeatureNotSupported, format, args...)
}

// Guard runs work and returns a panic in it as an internal error, so that a bug in one statement
// does not end the server.
func Guard(work func() error) (err error) {
	defer func() {
		if recovered := recover(); recovered != nil {
			report := New(InternalError, "internal error: %v", recovered)
			report.Stack = debug.Stack()
			err = report
		}
	}()
	return work()
}

// WithHint sets the remedy and returns e.
func (e *Error) WithHint(format string, args ...any) *Error {
	e.Hint = fmt.Sprintf(format, args...)
	return e
}

// WithDetail sets the secondary message and returns e.
func (e *Error) WithDetail(format string, args ...any) *Error {
	e.Detail = fmt.Sprintf(format, args...)
	return e
}

// At points e at a parser location (0-based; negative means unknown) unless it already has a position.
func (e *Error) At(location int32) *Error {
	if e.Position == 0 && location >= 0 {
		e.Position = int(location) + 1
	}
	return e
}

// Is reports whether err would reach a client with the given SQLSTATE.
func Is(err error, code Code) bool {
	return err != nil && From(err).Code == code
}

// From returns a new report for a non-nil error. Its message is the text of the whole chain.
func From(err error) *Error {
	if known, ok := errors.AsType[*Error](err); ok {
		report := *known
		report.Message = err.Error()
		return &report
	}
	if errors.Is(err, context.Canceled) {
		return New(QueryCanceled, "canceling statement due to user request")
	}
	if errors.Is(err, context.DeadlineExceeded) {
		return New(QueryCanceled, "canceling statement due to statement timeout")
	}
	return &Error{Code: systemCode(err), Message: err.Error()}
}

func systemCode(err error) Code {
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return UndefinedFile
	case errors.Is(err, fs.ErrPermission), errors.Is(err, syscall.EROFS):
		return InsufficientPrivilege
	case errors.Is(err, syscall.ENOSPC), errors.Is(err, syscall.EDQUOT):
		return DiskFull
	case errors.Is(err, syscall.EMFILE), errors.Is(err, syscall.ENFILE):
		return InsufficientResources
	}
	if _, ok := errors.AsType[*fs.PathError](err); ok {
		return IOError
	}
	return InternalError
}
