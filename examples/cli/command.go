package cli

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"

	"github.com/ramus-phylo/ramus/seq"
	"github.com/spf13/pflag"
)

// A command is a program or subcommand with its parsed command line.
type command struct {
	Program
	root  Program
	title string // as typed, such as "cherries count"
	flags *pflag.FlagSet
	job   Job
	args  []string

	// settings is a copy, since a job may change the variables behind its flags.
	settings Results

	out, alphabetName, formatName string
	format                        seq.Format
	alphabet                      *seq.Alphabet
	seed                          uint64
	threads                       int
	help, demo, force, resume     bool
}

// parse always returns a command, so that there is a help to point to.
func (p Program) parse(args []string) (*command, error) {
	if len(p.Commands) == 0 {
		c := newCommand(p, p)
		return c, c.check(c.read(args))
	}
	// Flags may precede the subcommand, and only its own flag set can tell their
	// values from its name.
	var names []string
	for _, sub := range p.Commands {
		names = append(names, sub.Name)
		c := newCommand(p, sub)
		if err := c.read(args); len(c.args) > 0 && c.args[0] == sub.Name {
			c.args = c.args[1:]
			return c, c.check(err)
		}
	}
	for _, sub := range p.Commands {
		if sub.Name == p.Default || p.Default == "" && sub.Demo != nil && slices.Contains(args, "--demo") {
			c := newCommand(p, sub)
			c.Commands = p.Commands
			return c, c.check(c.read(args))
		}
	}
	c := &command{Program: p, root: p, title: p.Name}
	c.help = slices.Contains(args, "--help") || slices.Contains(args, "-h")
	return c, fmt.Errorf("name a command: %s", strings.Join(names, ", "))
}

func newCommand(root, p Program) *command {
	c := &command{Program: p, root: root, title: root.Name}
	if len(root.Commands) > 0 {
		c.title += " " + p.Name
	}
	f := pflag.NewFlagSet(c.title, pflag.ContinueOnError)
	f.SortFlags = false
	f.SetOutput(io.Discard)
	c.flags, c.job = f, p.Setup(f)
	if p.Sequences {
		f.StringVar(&c.alphabetName, "alphabet", "", "`NAME` of the alphabet, such as dna, protein or codon (default: the model's, or guessed)")
		if f.Lookup("format") == nil {
			f.StringVar(&c.formatName, "format", "", "`NAME` of the sequence format, such as fasta, a3m or phylip (default: recognized)")
		}
	}
	f.StringVar(&c.out, "out", root.Name+"-out", "write the results in `DIR`")
	f.BoolVar(&c.force, "force", false, "replace earlier results")
	if p.Resumable {
		f.BoolVar(&c.resume, "resume", false, "continue a stopped run; repeat its other arguments")
	}
	f.Func("seed", "seed the random numbers with `N` (default: drawn, and reported)", func(s string) (err error) {
		if c.seed, err = strconv.ParseUint(s, 10, 64); err != nil {
			return errors.New("a seed is a whole number from 0 to 2^64-1")
		}
		return nil
	})
	f.IntVar(&c.threads, "threads", 0, "use `N` threads (default: all cores)")
	if p.Demo != nil {
		f.BoolVar(&c.demo, "demo", false, "run on a small built-in sample")
	}
	f.BoolVarP(&c.help, "help", "h", false, "show this help")
	return c
}

func (c *command) read(args []string) error {
	err := c.flags.Parse(args)
	c.args = c.flags.Args()
	return err
}

// check completes and validates a command line whose reading gave readErr.
func (c *command) check(readErr error) (err error) {
	if readErr != nil {
		return readErr
	}
	if c.demo {
		if err := c.addDemo(); err != nil {
			return err
		}
	}
	if len(c.args) == 0 && c.flags.Changed(c.InputFlag) {
		c.args = []string{c.flags.Lookup(c.InputFlag).Value.String()}
	}
	c.settings = c.flagValues()
	switch n := len(c.args); {
	case c.Inputs == "" && n > 0:
		return fmt.Errorf("unexpected argument %q", c.args[0])
	case c.Inputs != "" && n == 0:
		return fmt.Errorf("no input: give %s", c.Inputs)
	case n > 1 && !strings.HasSuffix(c.Inputs, "..."):
		return fmt.Errorf("give one %s, not %d: %q", c.Inputs, n, c.args)
	case c.threads < 0:
		return errors.New("--threads cannot be negative")
	case c.out == "" || c.out == "-":
		return errors.New("--out needs the name of a folder")
	case c.force && c.resume:
		return errors.New("--force starts again and --resume continues: give one of them")
	}
	if c.format, err = seq.ParseFormat(c.formatName); err == nil && c.alphabetName != "" {
		c.alphabet, err = seq.ParseAlphabet(c.alphabetName)
	}
	return err
}

func (c *command) addDemo() error {
	if len(c.args) > 0 {
		return fmt.Errorf("--demo has its own input: leave out %q", c.args[0])
	}
	given := map[string]bool{}
	c.flags.Visit(func(f *pflag.Flag) { given[f.Name] = true })
	err := c.flags.ParseAll(c.Demo, func(f *pflag.Flag, value string) error {
		if given[f.Name] {
			return nil
		}
		return c.flags.Set(f.Name, value)
	})
	c.args = c.flags.Args()
	return err
}

// flagValues returns the values of the flags that can change a result, but for
// the seed.
func (c *command) flagValues() Results {
	settings := Results{}
	c.flags.VisitAll(func(f *pflag.Flag) {
		if !slices.Contains([]string{"out", "force", "resume", "seed", "threads", "help"}, f.Name) {
			settings[f.Name] = flagValue(f.Value)
		}
	})
	return settings
}

// flagValue gives a flag's value the type that suits it in JSON.
func flagValue(v pflag.Value) any {
	if list, ok := v.(pflag.SliceValue); ok {
		return append([]string{}, list.GetSlice()...)
	}
	switch v.Type() {
	case "bool":
		return v.String() == "true"
	case "int", "int64", "uint", "uint64", "float64":
		if x, err := strconv.ParseFloat(v.String(), 64); err == nil {
			return x
		}
	}
	return v.String()
}

func (c *command) helpText() string {
	name, about, example := c.title, c.About, c.Example
	if len(c.Commands) > 0 {
		name, about = c.root.Name+" COMMAND", c.root.About
		if c.flags != nil {
			name = fmt.Sprintf("%s [%s]", c.root.Name, c.Name)
			about += "\n\n" + c.About
		}
		if c.root.Example != "" {
			example = c.root.Example
		}
	}
	text := strings.TrimSpace("Usage: "+name+" [flags] "+c.Inputs) + "\n\n" + strings.TrimSpace(about) + "\n"
	text += "\nExample:\n  " + strings.ReplaceAll(strings.TrimSpace(example), "\n", "\n  ") + "\n"
	if len(c.Commands) > 0 {
		text += "\nCommands, each with its own --help:\n"
		for _, sub := range c.Commands {
			line, _, _ := strings.Cut(sub.About, "\n")
			text += fmt.Sprintf("  %-12s%s\n", sub.Name, line)
		}
	}
	if c.flags != nil {
		const hint = "[=true|false]" // pflag's, on every switch
		text += "\nFlags:\n" + strings.ReplaceAll(c.flags.FlagUsagesWrapped(100), hint, strings.Repeat(" ", len(hint)))
		text += "\nResults: " + strings.Join(append(slices.Clone(c.Outputs), summaryFile), ", ") + "\n"
	}
	return text
}
