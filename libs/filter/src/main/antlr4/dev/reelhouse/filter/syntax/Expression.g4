// The text form of a filter. docs/filters.md describes it for users.
grammar Expression;

options { caseInsensitive = true; }

filter      : disjunction EOF ;
disjunction : conjunction (OR conjunction)* ;
conjunction : negation (AND negation)* ;
negation    : NOT* term ;

term
    : OPEN disjunction CLOSE   # group
    | sum test?                # predicate
    ;

test
    : OPERATOR sum                                      # comparison
    | IS NOT? NULL                                      # nullTest
    | NOT? IN OPEN literal (',' literal)* CLOSE         # membership
    | NOT? BETWEEN literal AND literal                  # range
    | NOT? kind=(LIKE | ILIKE | REGEXP) TEXT            # pattern
    | NOT? HAS literal                                  # item
    ;

sum     : product (symbols+=(PLUS | MINUS) product)* ;
product : factor (symbols+=(TIMES | DIVIDED) factor)* ;
factor  : literal | MINUS? atom ;
atom    : OPEN sum CLOSE | function=NAME OPEN (sum (',' sum)*)? CLOSE | name step* ;
step    : '.' name | '[' (NUMBER | TEXT) ']' ;

name    : NAME | QUOTED_NAME ;
literal : TEXT | (PLUS | MINUS)? (NUMBER | DURATION) | TRUE | FALSE ;

AND : 'and' ;
OR : 'or' ;
NOT : 'not' ;
IS : 'is' ;
NULL : 'null' ;
IN : 'in' ;
BETWEEN : 'between' ;
LIKE : 'like' ;
ILIKE : 'ilike' ;
REGEXP : 'regexp' ;
HAS : 'has' ;
TRUE : 'true' ;
FALSE : 'false' ;
OPEN : '(' ;
CLOSE : ')' ;
PLUS : '+' ;
MINUS : '-' | '\u2212' ;
TIMES : '*' ;
DIVIDED : '/' ;
OPERATOR : '=' | '==' | '!=' | '<>' | '\u2260' | '<' | '<=' | '\u2264' | '>' | '>=' | '\u2265' ;

NUMBER : ([0-9]+ ('.' [0-9]*)? | '.' [0-9]+) ('e' [+\-]? [0-9]+)? ;
DURATION : (([0-9]+ ('.' [0-9]*)? | '.' [0-9]+) UNIT)+ ;
fragment UNIT : 'ns' | 'us' | '\u00B5s' | '\u03BCs' | 'ms' | 's' | 'min' | 'm' | 'h' | 'd' ;
NAME options { caseInsensitive = false; } : [\p{L}_/] [\p{L}\p{M}\p{N}_:./]* ;
QUOTED_NAME : '"' (~'"' | '""')* '"' | [\u201C\u201D] ~[\u201C\u201D]* [\u201C\u201D] ;
TEXT : '\'' (~'\'' | '\'\'')* '\'' | [\u2018\u2019] ~[\u2018\u2019]* [\u2018\u2019] ;

SPACE : [\p{White_Space}]+ -> skip ;
OTHER : . ;
