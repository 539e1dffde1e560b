package batch

import (
	"encoding/json"
	"fmt"

	"github.com/weirqueue/weir/internal/document"
	"github.com/weirqueue/weir/internal/store"
)

// CheckDoc refuses an imported document of a batch that could not be used.
func CheckDoc(stored store.Doc) error {
	doc, err := document.Decode[generationDoc](stored)
	if err == nil && doc.Delivered != nil && !doc.Delivered.sorted() {
		return fmt.Errorf("document %q has ranges that are out of order", stored.Name)
	}
	return err
}

// ImportDoc returns an imported document of a batch as this store should keep it.
// Moved turns a range of seqs in the file into the seqs that those tasks have here.
func ImportDoc(stored store.Doc, moved func(first, last int64) []int64) ([]byte, error) {
	doc, err := document.Decode[generationDoc](stored)
	if err != nil {
		return nil, err
	}
	// Its processes work the other store, so what they had left to do is for a run that resumes it here.
	doc.KeptOpen, doc.Opener, doc.Deliverer = doc.mayHaveMore(), process{}, process{}
	if doc.Delivered != nil {
		delivered := seqSet{}
		for _, r := range *doc.Delivered {
			for _, seq := range moved(r[0], r[1]) {
				delivered.add(seq)
			}
		}
		doc.Delivered = &delivered
	}
	return json.Marshal(doc)
}
