package seq_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/ramus-phylo/ramus/seq"
)

func TestMatchNames(t *testing.T) {
	for _, c := range []struct{ tips, headers, want string }{
		{"b,a", "a,b", "[1 0]"},
		{"red ash,elm", "elm tree,red_ash", "[1 0]"},
		{"a b,a_b", "a_b,a b", "[1 0]"},
		{"Homo_erectus,Homo sapiens,Pan", "Homo sapiens,Pan paniscus,Homo erectus", "[2 0 1]"},
		{"a,b,c", "a,B,d", `tips with no sequence: "b", "c"; sequences with no tip: "B", "d"`},
		{"1", "01", `tips with no sequence: "1"`},
		{"a", "a,b", `match; sequences with no tip: "b"`},
		{"a,b,a", "a,b", `duplicate name "a": tips 1 and 3`},
		{"a,b", "a one,b,a two", `duplicate name "a": rows 1 and 3`},
		{"x", "a,b,c,d,e,f,g,h,i,j,k,l", `"j" and 2 more`},
	} {
		var rows []seq.Sequence
		for header := range strings.SplitSeq(c.headers, ",") {
			name, description, _ := strings.Cut(header, " ")
			rows = append(rows, seq.Sequence{Name: name, Description: description})
		}
		if got := fmt.Sprint(seq.MatchNames(strings.Split(c.tips, ","), rows)); !strings.Contains(got, c.want) {
			t.Errorf("%s against %s: got %s, want %s", c.tips, c.headers, got, c.want)
		}
	}
}
