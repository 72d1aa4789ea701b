package geneflow

import (
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"
)

func checkAphidResult(loci []Locus, res *Result) error {
	if res.Model != Aphid || len(loci) != len(res.Posteriors) || len(loci) == 0 {
		return errors.New("geneflow: aphid's formats need a fit of aphid's model and the loci that it was made on")
	}
	return nil
}

func decimals(values ...float64) (fields []string) {
	for _, v := range values {
		fields = append(fields, strconv.FormatFloat(v, 'f', 6, 64))
	}
	return fields
}

// WriteAphidLine writes the 41 comma-separated fields that aphid prints under
// verbose = 0. docs/geneflow.md lists them.
func WriteAphidLine(w io.Writer, loci []Locus, res *Result) error {
	if err := checkAphidResult(loci, res); err != nil {
		return err
	}
	sites := 0.0
	for i := range loci {
		sites += float64(loci[i].Sites)
	}
	n := res.Topologies
	fields := []string{fmt.Sprintf("%d,%d,%d,%d,%d,%.1f", len(loci), n[AB], n[AC], n[BC], n[Unresolved], sites/float64(len(loci)))}
	s := res.Sources
	for _, q := range Aphid.Quantities() {
		if q == ConflictILS {
			fields = append(fields, decimals(s[AB].NoEvent, s[AB].ILS, s[AB].Flow)...)
		}
		e := res.Estimates[q]
		if !e.HasInterval {
			e.Low, e.High = -1, -1
		}
		fields = append(fields, decimals(e.Value, e.Low, e.High)...)
	}
	fields = append(fields, imbalance(s[AC].ILS, s[BC].ILS), imbalance(s[AC].Flow, s[BC].Flow))
	_, err := fmt.Fprintf(w, "%s,%.6f\n", strings.Join(fields, ","), res.LogLikelihood)
	return err
}

// imbalance gives the larger part's share of a conflict, and its topology.
func imbalance(ac, bc float64) string {
	share, dominant := 0.5, AC
	if ac != bc {
		share = max(ac, bc) / (ac + bc)
	}
	if bc > ac {
		dominant = BC
	}
	return fmt.Sprintf("%.6f,%v", share, dominant)
}

// WriteAphidCSV writes aphid's table of the loci and their posteriors. A name
// that a spreadsheet would take for a formula gets a leading apostrophe.
func WriteAphidCSV(w io.Writer, loci []Locus, res *Result) error {
	if err := checkAphidResult(loci, res); err != nil {
		return err
	}
	row := []string{"gene", "topology", "a", "b", "c", "d", "l", "lgseq"}
	for _, s := range res.Scenarios {
		row = append(row, s.Name)
	}
	out := csv.NewWriter(w)
	err := out.Write(append(row, "p_ILS", "p_HGT"))
	for i := 0; i < len(loci) && err == nil; i++ {
		l := &loci[i]
		row = append(row[:0], l.Name, "")
		if strings.IndexAny(l.Name, "=+-@\t\r") == 0 {
			row[0] = "'" + l.Name
		}
		if l.Topology != Unresolved {
			row[1] = l.Topology.String()
		}
		row = append(row, decimals(l.Tips[0], l.Tips[1], l.Tips[2], l.Internal, l.Depth)...)
		row = append(row, strconv.Itoa(l.Sites))
		row = append(row, decimals(res.Posteriors[i]...)...)
		err = out.Write(append(row, decimals(res.Causes(i))...))
	}
	out.Flush()
	return out.Error() // it repeats the error of a Write
}
