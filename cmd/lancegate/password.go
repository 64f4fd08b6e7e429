package main

import (
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"lancegate/internal/access"
)

func passwordCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "password",
		Short:   "Turn a password into the verifier that a users file holds",
		Long:    "Ask for a password, or read it from standard input, and print its SCRAM-SHA-256 verifier for the file of serve --users.",
		Example: "  lancegate password\n  lancegate password < secret.txt",
		// An argument may be the password, so the error does not repeat it.
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) > 0 {
				return errors.New("the password is asked for or read from standard input, since others can see arguments")
			}
			return nil
		},
		RunE: func(command *cobra.Command, _ []string) error {
			password, err := readPassword(command)
			if err != nil {
				return err
			} else if password == "" || strings.ContainsAny(password, "\r\n") {
				return errors.New("a password is one line that is not empty")
			}
			verifier, err := access.NewVerifier(password)
			if err == nil {
				_, err = fmt.Fprintln(command.OutOrStdout(), access.FormatVerifier(verifier))
			}
			return err
		},
	}
}

func readPassword(command *cobra.Command) (string, error) {
	input, isFile := command.InOrStdin().(*os.File)
	if !isFile || !term.IsTerminal(int(input.Fd())) {
		text, err := readScript(command.Context(), command.InOrStdin())
		return strings.TrimRight(text, "\r\n"), err
	}
	var typed [2]string
	for i, prompt := range []string{"Password: ", "Again: "} {
		command.PrintErr(prompt)
		line, err := term.ReadPassword(int(input.Fd()))
		if command.PrintErrln(); err != nil {
			return "", err
		}
		typed[i] = string(line)
	}
	if typed[0] != typed[1] {
		return "", errors.New("the two passwords differ")
	}
	return typed[0], command.Context().Err()
}
