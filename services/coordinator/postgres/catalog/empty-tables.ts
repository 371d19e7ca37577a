/** The tables of what a lake does not have: indexes, constraints, triggers and the like. Tools ask them all the same. */
import type { Shape } from './shape.js';

export const EMPTY_TABLES: Readonly<Record<string, Shape>> = {
  pg_aggregate: { oid: 'aggfnoid aggtranstype', text: 'aggkind agginitval' },
  pg_attrdef: { oid: 'oid adrelid', short: 'adnum', text: 'adbin' },
  pg_auth_members: { oid: 'roleid member grantor', bool: 'admin_option' },
  pg_cast: { oid: 'oid castsource casttarget castfunc', text: 'castcontext castmethod' },
  pg_collation: {
    oid: 'oid collnamespace collowner',
    text: 'collname collprovider collcollate collctype colliculocale collversion',
    int: 'collencoding',
    bool: 'collisdeterministic',
  },
  pg_constraint: {
    oid: 'oid connamespace conrelid contypid conindid conparentid confrelid',
    text: 'conname contype confupdtype confdeltype confmatchtype conbin',
    bool: 'condeferrable condeferred convalidated conislocal connoinherit',
    int: 'coninhcount',
    shorts: 'conkey confkey confdelsetcols',
    oids: 'conpfeqop conppeqop conffeqop conexclop',
  },
  pg_depend: { oid: 'classid objid refclassid refobjid', int: 'objsubid refobjsubid', text: 'deptype' },
  pg_description: { oid: 'objoid classoid', int: 'objsubid', text: 'description' },
  pg_enum: { oid: 'oid enumtypid', real: 'enumsortorder', text: 'enumlabel' },
  pg_event_trigger: { oid: 'oid evtowner evtfoid', text: 'evtname evtevent evtenabled', texts: 'evttags' },
  pg_extension: {
    oid: 'oid extowner extnamespace',
    text: 'extname extversion',
    bool: 'extrelocatable',
    oids: 'extconfig',
    texts: 'extcondition',
  },
  pg_foreign_data_wrapper: { oid: 'oid fdwowner fdwhandler fdwvalidator', text: 'fdwname', texts: 'fdwacl fdwoptions' },
  pg_foreign_server: { oid: 'oid srvowner srvfdw', text: 'srvname srvtype srvversion', texts: 'srvacl srvoptions' },
  pg_foreign_table: { oid: 'ftrelid ftserver', texts: 'ftoptions' },
  pg_index: {
    oid: 'indexrelid indrelid',
    short: 'indnatts indnkeyatts',
    bool: `indisunique indnullsnotdistinct indisprimary indisexclusion indimmediate indisclustered indisvalid
      indcheckxmin indisready indislive indisreplident`,
    shorts: 'indkey indoption',
    oids: 'indcollation indclass',
    text: 'indexprs indpred',
  },
  pg_indexes: { text: 'schemaname tablename indexname tablespace indexdef' },
  pg_inherits: { oid: 'inhrelid inhparent', int: 'inhseqno', bool: 'inhdetachpending' },
  pg_language: { oid: 'oid lanowner', text: 'lanname', bool: 'lanispl lanpltrusted', texts: 'lanacl' },
  pg_opclass: {
    oid: 'oid opcmethod opcnamespace opcowner opcfamily opcintype opckeytype',
    text: 'opcname',
    bool: 'opcdefault',
  },
  pg_partitioned_table: {
    oid: 'partrelid partdefid',
    text: 'partstrat partexprs',
    short: 'partnatts',
    shorts: 'partattrs',
    oids: 'partclass partcollation',
  },
  pg_policy: {
    oid: 'oid polrelid',
    text: 'polname polcmd polqual polwithcheck',
    bool: 'polpermissive',
    oids: 'polroles',
  },
  pg_publication: {
    oid: 'oid pubowner',
    text: 'pubname',
    bool: 'puballtables pubinsert pubupdate pubdelete pubtruncate pubviaroot',
  },
  pg_publication_namespace: { oid: 'oid pnpubid pnnspid' },
  pg_publication_rel: { oid: 'oid prpubid prrelid', text: 'prqual', shorts: 'prattrs' },
  pg_range: { oid: 'rngtypid rngsubtype rngmultitypid rngcollation rngsubopc', text: 'rngcanonical rngsubdiff' },
  pg_rewrite: { oid: 'oid ev_class', text: 'rulename ev_type ev_enabled ev_qual ev_action', bool: 'is_instead' },
  pg_sequence: { oid: 'seqrelid seqtypid', int: 'seqstart seqincrement seqmax seqmin seqcache', bool: 'seqcycle' },
  pg_sequences: { text: 'schemaname sequencename sequenceowner data_type', int: 'start_value last_value' },
  pg_shdescription: { oid: 'objoid classoid', text: 'description' },
  pg_stat_user_tables: { oid: 'relid', text: 'schemaname relname', int: 'n_live_tup n_dead_tup' },
  pg_statistic_ext: {
    oid: 'oid stxrelid stxnamespace stxowner',
    text: 'stxname stxexprs',
    int: 'stxstattarget',
    shorts: 'stxkeys',
    texts: 'stxkind',
  },
  pg_trigger: {
    oid: 'oid tgrelid tgparentid tgfoid tgconstrrelid tgconstrindid tgconstraint',
    text: 'tgname tgenabled tgargs tgqual tgoldtable tgnewtable',
    short: 'tgtype tgnargs',
    bool: 'tgisinternal tgdeferrable tginitdeferred',
    shorts: 'tgattr',
  },
};

const CONSTRAINT = 'constraint_catalog constraint_schema constraint_name';
const TABLE = 'table_catalog table_schema table_name';

export const EMPTY_INFORMATION: Readonly<Record<string, Shape>> = {
  check_constraints: { text: `${CONSTRAINT} check_clause` },
  constraint_column_usage: { text: `${TABLE} column_name ${CONSTRAINT}` },
  key_column_usage: {
    text: `${CONSTRAINT} ${TABLE} column_name`,
    int: 'ordinal_position position_in_unique_constraint',
  },
  referential_constraints: {
    text: `${CONSTRAINT} unique_constraint_catalog unique_constraint_schema unique_constraint_name match_option
      update_rule delete_rule`,
  },
  routines: {
    text: `specific_catalog specific_schema specific_name routine_catalog routine_schema routine_name routine_type
      data_type routine_definition`,
  },
  sequences: { text: 'sequence_catalog sequence_schema sequence_name data_type' },
  table_constraints: { text: `${CONSTRAINT} ${TABLE} constraint_type is_deferrable initially_deferred enforced` },
  triggers: { text: 'trigger_catalog trigger_schema trigger_name event_object_schema event_object_table' },
};
