package main

import (
	"testing"

	"github.com/ramus-phylo/ramus/indel"
	"github.com/ramus-phylo/ramus/internal/testenv"
	"github.com/ramus-phylo/ramus/seq"
)

func TestScoreAlignment(t *testing.T) {
	rows := func(a, b, c string) seq.Alignment {
		return seq.Alignment{Rows: []seq.Sequence{{Name: "a", Letters: a}, {Name: "b", Letters: b}, {Name: "c", Letters: c}}}
	}
	reference := rows("ACdE", "ACd-", "AC-E")
	if sp, tc, err := scoreAlignment(reference, rows("A-CDE", "AC-D-", "AC--E")); sp != 5.0/7 || tc != 2.0/3 || err != nil {
		t.Errorf("SP %g, TC %g, %v", sp, tc, err)
	}
	if _, _, err := scoreAlignment(reference, rows("ACDE", "ACD-", "AC-W")); err == nil {
		t.Error("a changed residue passed")
	}
}

// The default must match MUSCLE 5, and annealing an independent prototype.
func TestAlignBAliBASE(t *testing.T) {
	testenv.Long(t)
	references, err := readReferences(testenv.Data(t, "balibase/balibase.tar.gz"))
	if err != nil {
		t.Fatal(err)
	}
	for method, want := range map[indel.AlignMethod][2]float64{indel.AlignAccurate: {0.811, 0.659}, indel.AlignFSA: {0.74, 0.52}} {
		var sp, tc float64
		for _, reference := range references {
			aligned, err := indel.Align(t.Context(), reference.Rows, indel.AlignOptions{Method: method})
			if err != nil {
				t.Fatal(err)
			}
			pairs, columns, err := scoreAlignment(reference, aligned.Alignment)
			if err != nil {
				t.Fatal(err)
			}
			sp, tc = sp+pairs/float64(len(references)), tc+columns/float64(len(references))
		}
		if sp < want[0] || tc < want[1] {
			t.Errorf("method %s has SP %.4f and TC %.4f, want %v", method, sp, tc, want)
		}
	}
}
