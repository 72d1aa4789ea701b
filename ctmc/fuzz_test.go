package ctmc

import (
	"bytes"
	"os"
	"testing"

	"gonum.org/v1/gonum/floats"
)

// wantStochastic checks that m can be computed with.
func wantStochastic(t *testing.T, m *Model) {
	t.Helper()
	p, n := m.Transition(nil, 0.3), m.Size()
	for i := range n {
		if row := p[i*n:][:n]; !near(floats.Sum(row), 1, 1e-6) || floats.Min(row) < 0 {
			t.Fatalf("row %d of P is %v", i, row)
		}
	}
}

// FuzzReadPAML checks that whatever is read is a usable model, and can be
// written and read again.
func FuzzReadPAML(f *testing.F) {
	f.Add(lgText)
	f.Add([]byte("title\n" + string(bytes.Repeat([]byte("1 "), pamlPairs)) + "\n.5 .5" + string(bytes.Repeat([]byte(" 0"), 18))))
	f.Fuzz(func(t *testing.T, text []byte) {
		m, err := ReadPAML(bytes.NewReader(text))
		if err != nil {
			return
		}
		if !near(m.MeanRate(), 1, 1e-9) {
			t.Fatalf("the mean rate is %g", m.MeanRate())
		}
		wantStochastic(t, m)
		var file bytes.Buffer
		if err := WritePAML(&file, m); err != nil {
			t.Fatal(err)
		}
		if _, err := ReadPAML(&file); err != nil {
			t.Fatal(err)
		}
	})
}

// FuzzReadModelFile checks that whatever is read is usable and is stored
// exactly, and that ReadModel never takes part of a mixture for the whole.
func FuzzReadModelFile(f *testing.F) {
	f.Add(must(os.ReadFile("testdata/model-v1.json")))
	f.Add(must(os.ReadFile("testdata/mixture-v1.json")))
	f.Fuzz(func(t *testing.T, text []byte) {
		single, singleErr := ReadModel(bytes.NewReader(text))
		if singleErr == nil {
			wantStochastic(t, single)
		}
		m, err := ReadMixture(bytes.NewReader(text))
		if err != nil {
			return
		}
		var first, second bytes.Buffer
		if err := WriteMixture(&first, m); err != nil {
			t.Fatal(err)
		}
		again, err := ReadMixture(bytes.NewReader(first.Bytes()))
		if err == nil {
			err = WriteMixture(&second, again)
		}
		if err != nil || first.String() != second.String() {
			t.Fatalf("%v: wrote\n%s\nand then\n%s", err, &first, &second)
		}
		for _, c := range m.Classes() {
			wantStochastic(t, c.Model)
			if singleErr == nil && (c.Rate != 1 || !floats.Equal(c.Model.Rates(), single.Rates())) {
				t.Fatalf("ReadModel dropped the class %+v", c)
			}
		}
	})
}
