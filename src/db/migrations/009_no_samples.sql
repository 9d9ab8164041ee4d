-- ANALYZE copies sample values into pg_statistic, where they would outlive an erasure. No plan depends on these columns'
-- statistics, and it samples nothing from a column of type `json`.
ALTER TABLE recallgate.messages ALTER text SET STATISTICS 0, ALTER name SET STATISTICS 0,
  ALTER metadata SET STATISTICS 0, ALTER terms SET STATISTICS 0;
ALTER TABLE recallgate.memories ALTER text SET STATISTICS 0, ALTER metadata SET STATISTICS 0,
  ALTER terms SET STATISTICS 0, ALTER profile_line SET STATISTICS 0;
ALTER TABLE recallgate.threads ALTER metadata SET STATISTICS 0, ALTER notices SET STATISTICS 0;
ALTER TABLE recallgate.blocks ALTER value SET STATISTICS 0, ALTER description SET STATISTICS 0;
ALTER TABLE recallgate.actions ALTER why SET STATISTICS 0, ALTER note SET STATISTICS 0,
  ALTER preview SET STATISTICS 0, ALTER reason SET STATISTICS 0;
ALTER TABLE recallgate.audit_details ALTER reason SET STATISTICS 0;
ALTER TABLE recallgate.evidence_links ALTER quote SET STATISTICS 0;
ALTER TABLE recallgate.entity_names ALTER name SET STATISTICS 0;
ALTER TABLE recallgate.checkpoint_blobs ALTER blob SET STATISTICS 0;
ALTER TABLE recallgate.checkpoint_writes ALTER blob SET STATISTICS 0;
