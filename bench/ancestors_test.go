package main

import (
	"math"
	"strings"
	"testing"

	"github.com/ramus-phylo/ramus/indel"
	"github.com/ramus-phylo/ramus/internal/testenv"
	"github.com/ramus-phylo/ramus/seq"
	"github.com/ramus-phylo/ramus/tree"
)

func TestAncestorScore(t *testing.T) {
	var s ancestorScore
	s.add(map[string]string{"ROOT": "AC-", "x": "A-DE"}, map[string]string{"ROOT": "W--", "x": "AC-E"}, map[string]string{"x": "ACDW"})
	if want := (ancestorScore{accuracy: 2.0 / 3, wrongCells: 3, lengthError: 1}); s != want {
		t.Errorf("got %+v, want %+v", s, want)
	}
}

// INDELible made these families. IQ-TREE, given the true model, has 0.9406 of the
// residues right, and Fitch's method gets 993 cells wrong.
func TestAncestorsOfSimulatedFamilies(t *testing.T) {
	families, err := simulatedFamilies(testenv.Data(t, "ancestors/ancestors.tar.gz"))
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	must(err)
	var s ancestorScore
	for _, files := range families {
		a, err := seq.ReadAlignment(strings.NewReader(files["alignment.fa"]), seq.ReadOptions{})
		must(err)
		tr, err := tree.Parse(files["tree.nwk"])
		must(err)
		truth, err := rowsByName(files["ancestors.fa"])
		must(err)
		r, err := indel.Reconstruct(t.Context(), seq.Family(a), indel.ReconstructOptions{Tree: tr})
		must(err)
		if len(r.Warnings) > 0 || !r.Converged {
			t.Errorf("converged %v, with warnings %q", r.Converged, r.Warnings)
		}
		called, best := map[string]string{}, map[string]string{}
		for v, row := range r.Rows {
			symbols := make([]seq.Symbol, a.Columns())
			for site := range symbols {
				symbols[site], _ = r.Residues.Best(v, site)
			}
			called[row.Name], best[row.Name] = row.Letters, seq.Protein.Decode(symbols)
		}
		s.add(truth, called, best)
	}
	if accuracy := s.accuracy / 20; s.wrongCells > 230 || math.Abs(accuracy-0.9406) > 0.003 {
		t.Errorf("%d wrong cells, and a residue accuracy of %.4f", s.wrongCells, accuracy)
	}
}
