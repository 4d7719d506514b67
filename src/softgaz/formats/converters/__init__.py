"""Converting documents, workbooks and binary corpora to text. `registry` lists the formats."""
