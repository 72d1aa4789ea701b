package cli_test

import (
	"context"
	"fmt"
	"io"
	"log"
	"os"
	"path/filepath"
	"strings"

	"github.com/ramus-phylo/ramus/examples/cli"
	"github.com/spf13/pflag"
)

func Example() {
	program := cli.Program{
		Name:    "wordlen",
		About:   "Measure the words of a text.",
		Example: "wordlen --min 3 poem.txt",
		Inputs:  "FILE",
		Outputs: []string{"words.tsv"},
		Setup: func(flags *pflag.FlagSet) cli.Job {
			least := flags.Int("min", 1, "skip words under `N` bytes")
			return func(_ context.Context, r *cli.Run) error {
				text, err := cli.Read(r, r.Args[0], io.ReadAll)
				if err != nil {
					return err
				}
				table, kept := r.Table("words.tsv", "word", "length"), 0
				for word := range strings.FieldsSeq(string(text)) {
					if len(word) >= *least {
						table.Row(word, len(word))
						kept++
					}
				}
				r.Summary(cli.Results{"words": kept})
				return nil
			}
		},
	}

	// A real main function would call program.Main().
	out, err := os.MkdirTemp("", "wordlen")
	if err != nil {
		log.Fatal(err)
	}
	defer func() { _ = os.RemoveAll(out) }()
	args := []string{"-", "--min", "3", "--out", out}
	status := program.Run(context.Background(), args, strings.NewReader("oak or =1+2"), io.Discard, os.Stderr)
	table, _ := os.ReadFile(filepath.Join(out, "words.tsv"))
	fmt.Printf("%sstatus %d\n", table, status)
	// Output:
	// word	length
	// oak	3
	// '=1+2	4
	// status 0
}
