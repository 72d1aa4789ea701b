package seq_test

import (
	"bytes"
	"errors"
	"io"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"pgregory.net/rapid"

	"github.com/ramus-phylo/ramus/seq"
)

var writable = []seq.Format{seq.FASTA, seq.A2M, seq.A3M, seq.Stockholm, seq.Clustal, seq.NEXUS, seq.PHYLIP}

func TestAlignmentsRoundTrip(t *testing.T) {
	name := rapid.StringOfN(rapid.RuneFrom([]rune("ACab01é_|/'\"[(;=-.")), 1, 14, -1).Filter(func(s string) bool { return strings.Trim(s, ".") != "" })
	rapid.Check(t, func(t *rapid.T) {
		letters := rapid.RuneFrom([]rune(rapid.SampledFrom([]string{"ACGT-N", "MKVLWE-?*", "01"}).Draw(t, "letters")))
		columns := rapid.IntRange(1, 130).Draw(t, "columns")
		var want seq.Alignment
		for _, name := range rapid.SliceOfNDistinct(name, 1, 4, rapid.ID).Draw(t, "names") {
			want.Rows = append(want.Rows, seq.Sequence{Name: name, Letters: rapid.StringOfN(letters, columns, columns, -1).Draw(t, "row")})
		}
		for _, format := range writable {
			var file bytes.Buffer
			if err := seq.Write(&file, want, format); err != nil {
				t.Fatal(err)
			}
			text := file.String()
			if got, err := seq.ReadAlignment(&file, seq.ReadOptions{}); err != nil || !slices.Equal(got.Rows, want.Rows) || got.Insert != nil {
				t.Fatalf("%s\nreads as %v, %v", text, got, err)
			}
		}
	})
}

func TestInsertsRoundTrip(t *testing.T) {
	want := seq.Alignment{
		Rows:   []seq.Sequence{{Name: "a", Letters: "mKvl-W-"}, {Name: "b", Letters: "-Rg-A-y"}},
		Insert: []bool{true, false, true, true, false, false, true},
	}
	for _, format := range []seq.Format{seq.A2M, seq.A3M, seq.Stockholm} {
		var file bytes.Buffer
		if err := seq.Write(&file, want, format); err != nil {
			t.Fatal(err)
		}
		if diff := cmp.Diff(want, must(seq.ReadAlignment(&file, seq.ReadOptions{Format: format}))); diff != "" {
			t.Errorf("%s: %s", format, diff)
		}
	}
}

func TestWrittenNamesStillMatch(t *testing.T) {
	a := seq.Alignment{Rows: []seq.Sequence{{Name: "red ash", Letters: "A.GT"}, {Name: "red oak", Letters: "AC.T"}}}
	for _, format := range writable {
		var file bytes.Buffer
		if err := seq.Write(&file, a, format); err != nil {
			t.Fatal(err)
		}
		got := must(seq.ReadAlignment(&file, seq.ReadOptions{AllowDuplicates: true}))
		if rows, err := seq.MatchNames(a.Names(), got.Rows); !slices.Equal(rows, []int{0, 1}) || got.Rows[1].Letters != "AC-T" {
			t.Errorf("%s: %v matches as %v, %v", format, got.Rows, rows, err)
		}
	}
}

func TestUnwritableAlignments(t *testing.T) {
	for _, c := range []struct {
		format               seq.Format
		name, letters, error string
	}{
		{seq.FASTA, "", "AC", "row 2 has no name"},
		{seq.FASTA, "b\n>c", "AC", "line break"},
		{seq.FASTA, "b", ">C", "cannot be written"},
		{seq.PHYLIP, "b", "A", "not aligned"},
		{seq.PHYLIP, "a b", "AC", "duplicate name"},
		{seq.NEXUS, "a b", "AC", "duplicate name"},
		{seq.Stockholm, "#b", "AC", "comment"},
		{"genbank", "b", "AC", "unknown format"},
	} {
		var file bytes.Buffer
		a := seq.Alignment{Rows: []seq.Sequence{{Name: "a_b", Letters: "AC"}, {Name: c.name, Letters: c.letters}}}
		if wantError(t, seq.Write(&file, a, c.format), c.error); file.Len() > 0 {
			t.Errorf("wrote %q", &file)
		}
	}
}

func TestFailedWriteIsAnError(t *testing.T) {
	r, w := io.Pipe()
	_ = r.Close()
	for _, format := range writable {
		if err := seq.Write(w, seq.Alignment{Rows: []seq.Sequence{{Name: "a", Letters: "AC"}}}, format); !errors.Is(err, io.ErrClosedPipe) {
			t.Errorf("%s: got %v", format, err)
		}
	}
}
