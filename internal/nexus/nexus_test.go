package nexus

import (
	"errors"
	"fmt"
	"io"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/ramus-phylo/ramus/internal/textio"
)

const sample = `#NEXUS [one [two;] it's]
Begin DATA;;
format gap=- symbols="0;1";
matrix 'a;''b' A[x
y]C{AG}
d'Arc ?-;
ENDBLOCK`

// commands lists each command as block.name followed by line:token, with a
// slash where a line starts.
func commands(text string, limit int) (list []string, err error) {
	r := NewReader(strings.NewReader(text), limit)
	for {
		cmd, err := r.Next()
		if err != nil {
			return list, err
		}
		entry := cmd.Block + "." + cmd.Name
		for tok := cmd.Next(); tok.Kind != End; tok = cmd.Next() {
			if tok.StartsLine {
				entry += " /"
			}
			entry += fmt.Sprintf(" %d:%s", tok.Line, tok.Text)
		}
		list = append(list, entry)
	}
}

func TestCommands(t *testing.T) {
	got, err := commands(sample, 100)
	want := []string{
		"data.begin 2:DATA",
		"data.format 3:gap 3:= 3:- 3:symbols 3:= 3:0;1",
		"data.matrix 4:a;'b 4:A 5:C 5:{ 5:AG 5:} / 6:d'Arc 6:?-",
		"data.end",
	}
	if diff := cmp.Diff(want, got); diff != "" || !errors.Is(err, io.EOF) {
		t.Errorf("%v\n%s", err, diff)
	}
}

func TestCutCommand(t *testing.T) {
	for _, text := range []string{"begin trees; tree a = (", "begin trees; tree 'a;", "begin trees; [a;"} {
		if list, err := commands(text, 100); len(list) != 1 || !errors.Is(err, io.ErrUnexpectedEOF) {
			t.Errorf("%q gives %q and %v", text, list, err)
		}
	}
}

func TestLimitAndLongCommands(t *testing.T) {
	// The quote opens in one buffer load and closes in another.
	long := "name '" + strings.Repeat("x", 200_000) + ";';"
	if list, err := commands(long+long, len(long)); len(list) != 2 || !errors.Is(err, io.EOF) ||
		list[1] != ".name 1:"+strings.Repeat("x", 200_000)+";" {
		t.Errorf("got %d commands and %v", len(list), err)
	}
	if _, err := commands(long, 1000); !errors.Is(err, textio.ErrTooLarge) {
		t.Errorf("past the limit, got %v", err)
	}
}

// FuzzSplitter checks that the splitter and the lexer agree about quotes and
// comments: no bare word holds a semicolon, and no line goes uncounted.
func FuzzSplitter(f *testing.F) {
	f.Add(sample)
	f.Add("a='b'\"c;\"[']'d;';e")
	f.Fuzz(func(t *testing.T, text string) {
		s := NewSplitter(strings.NewReader(text), len(text))
		for {
			lexer, err := s.Next()
			if err != nil {
				return
			}
			for tok := lexer.Next(); tok.Kind != End; tok = lexer.Next() {
				if tok.Kind == Word && strings.Contains(tok.Text, ";") {
					t.Fatalf("the word %q holds a semicolon", tok.Text)
				}
			}
			if lexer.Line != s.Line() {
				t.Fatalf("the lexer ends on line %d, the splitter on %d", lexer.Line, s.Line())
			}
		}
	})
}
