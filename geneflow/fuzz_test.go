package geneflow

import (
	"slices"
	"strings"
	"testing"
)

// FuzzSelect checks that every tree is accounted for, and that Fit would take
// each locus that is kept.
func FuzzSelect(f *testing.F) {
	first := fullTree + "\t100\tgood\n"
	f.Add(first)
	f.Add(first + "# note\n (A,B);\n(O:.1,(B:.01,C:.02,A:.03):.1);  1e+02  name")
	f.Add(first + `"((((A:1,B:0):0):1,C:1):1,(O:1,Z:1):1);"` + "\t9\r\n")
	f.Fuzz(func(t *testing.T, text string) {
		sel, err := selectText(text, DefaultControl(Aphid).Filters)
		if err != nil {
			wantError(t, err, "")
			return
		}
		counted := len(sel.Loci)
		for _, n := range sel.Dropped {
			counted += n
		}
		if counted != sel.Trees {
			t.Fatalf("%d of %d trees are kept or dropped", counted, sel.Trees)
		}
		for _, l := range sel.Loci {
			if err := l.check(); err != nil {
				t.Fatal(err)
			}
		}
	})
}

// FuzzReadTaxa checks that whatever is read is written so that it reads back.
func FuzzReadTaxa(f *testing.F) {
	f.Add("triplet: A, B, C\noutgroup: O, P_q\nother: X # note\n")
	f.Add("Outgroup=O;\r\n triplet\tA B,C")
	f.Fuzz(func(t *testing.T, text string) {
		taxa, err := ReadTaxa(strings.NewReader(text))
		if err != nil {
			wantError(t, err, "")
			return
		}
		var written strings.Builder
		if err := WriteTaxa(&written, taxa); err != nil {
			t.Fatal(err)
		}
		back, err := ReadTaxa(strings.NewReader(written.String()))
		if err != nil || !slices.Equal(back.names(), taxa.names()) {
			t.Fatalf("%+v was read back as %+v, error %v", taxa, back, err)
		}
	})
}

// FuzzReadControl checks that whatever is read can start a fit.
func FuzzReadControl(f *testing.F) {
	f.Add("max_bl = 50 # note\nnb_GF_times = 3\nGF_time_coeff = 1, 0.6, 0.2\nfit_GF_times = 1\nfixed_pac = 0\n", true)
	f.Add("fixed_tau2 = 0.006\nfixed_pab = 0.2\nmax_g = 0.9\nmin_d = 0\n", false)
	loci := []Locus{{"g", 100, AB, [3]float64{0.01, 0.02, 0.04}, 0.03, 0.2}}
	f.Fuzz(func(t *testing.T, text string, aphid bool) {
		model := Integrated
		if aphid {
			model = Aphid
		}
		c, err := ReadControl(strings.NewReader(text), model)
		if err != nil {
			wantError(t, err, "")
			return
		}
		c.Options.MaxIter, c.Options.Intervals, c.Options.Threads = 1, false, 1
		if _, err := Fit(t.Context(), loci, c.Options); err != nil {
			t.Fatal(err)
		}
	})
}
