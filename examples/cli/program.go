package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/signal"
	"slices"
	"strings"
	"syscall"

	"github.com/spf13/pflag"
)

// The exit statuses.
const (
	exitDone        = 0
	exitFailed      = 1
	exitUsage       = 2
	exitInterrupted = 130
)

// A Job is the work of a program. Its context ends on Ctrl-C or a failed write.
type Job func(ctx context.Context, r *Run) error

// A Program describes a command, or one subcommand of it.
type Program struct {
	Name    string
	About   string // what it does; the first line can stand alone
	Example string // worked commands for --help, one a line

	// Inputs names the arguments in the help and fixes their number: none if
	// empty, one or more if it ends in "...", and otherwise one.
	Inputs string
	// InputFlag names a flag whose value is also the input, if there is no other.
	InputFlag string

	// Outputs lists every file that the job may write, but for summary.json and
	// the checkpoint. A name that ends in "/" stands for the files of a folder.
	Outputs []string

	// Setup declares the program's own flags and returns the job that uses them.
	Setup func(*pflag.FlagSet) Job

	// Demo holds the arguments that --demo stands for. The user's flags override
	// them, and the files that they name are read from DemoFiles.
	Demo      []string
	DemoFiles fs.FS

	Sequences bool // offer --alphabet and, unless Setup declares it, --format
	Resumable bool // offer --resume; see [Run.Checkpoint]

	// Commands are subcommands. A program that has them needs only Name, About
	// and Example. When none is named, Default runs; failing that, --demo runs
	// the first that has a Demo.
	Commands []Program
	Default  string
}

// Main runs the program on the process's arguments and exits. A second Ctrl-C
// ends the process at once.
func (p Program) Main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop)
	os.Exit(p.Run(ctx, os.Args[1:], os.Stdin, os.Stdout, os.Stderr))
}

// Run runs the program on args, which leave out its name, and returns the exit
// status: 0 done, 1 failed, 2 wrong usage, 130 interrupted. The ending of ctx
// is an interruption. stdin may be nil if no input is "-".
func (p Program) Run(ctx context.Context, args []string, stdin io.Reader, stdout, stderr io.Writer) int {
	c, err := p.parse(args)
	if len(args) == 0 || c.help {
		if _, err := io.WriteString(stdout, c.helpText()); err != nil {
			return exitFailed
		}
		if len(args) == 0 {
			return exitUsage
		}
		return exitDone
	}
	if err != nil {
		err = usageError{err}
	} else {
		err = c.run(ctx, stdin, stdout, stderr)
	}
	status, message := exitFailed, fmt.Sprint(err)
	switch {
	case err == nil:
		return exitDone
	case errors.As(err, new(usageError)):
		status, message = exitUsage, fmt.Sprintf("%v\nSee '%s --help'.", err, c.title)
	case errors.As(err, new(interruption)):
		status = exitInterrupted
	}
	// The message may name a library package that has the program's name.
	_, _ = fmt.Fprintln(stderr, p.Name+strings.Replace(": "+message, ": "+p.Name+": ", ": ", 1))
	return status
}

type usageError struct{ error }

type interruption struct{ error }

// Usagef returns an error about the command line. It ends the run with status 2.
func Usagef(format string, args ...any) error {
	return usageError{fmt.Errorf(format, args...)}
}

// Failed reports whether err is a failure, as opposed to nil or an
// interruption, after which a result is still worth writing.
func Failed(err error) bool {
	return err != nil && !errors.Is(err, context.Canceled)
}

// Choice declares a flag that takes one of a few words, in any case. The first
// is the default. The help shows the words in place of the flag's value or, if
// usage names that value in back quotes, at the end of its first clause.
func Choice(flags *pflag.FlagSet, name, usage string, words ...string) *string {
	if strings.Contains(usage, "`") {
		clause, _, _ := strings.Cut(usage, ";")
		usage = clause + ": " + strings.Join(words, ", ") + usage[len(clause):]
	}
	c := &choice{words: words, word: words[0]}
	flags.Var(c, name, usage)
	return &c.word
}

type choice struct {
	words []string
	word  string
}

func (c *choice) String() string { return c.word }
func (c *choice) Type() string   { return strings.Join(c.words, "|") }

func (c *choice) Set(s string) error {
	i := slices.IndexFunc(c.words, func(word string) bool { return strings.EqualFold(word, s) })
	if i < 0 {
		return fmt.Errorf("choose one of %s", strings.Join(c.words, ", "))
	}
	c.word = c.words[i]
	return nil
}
